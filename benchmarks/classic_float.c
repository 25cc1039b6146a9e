/* The classic networks as a textbook writes them. classic_cycles.py puts the sizes and arrays first. */

/* For x <= 0. It is cheaper and rougher than a C library's, so the comparison errs in its favour. */
static float exponential(float x)
{
    if (x < -80) return 0;
    const float octaves = x * 1.442695f;
    const int whole = (int)(octaves - 0.5f);
    const float f = octaves - whole;
    union { float real; int bits; } result = {1 + f * (0.693121f + f * (0.242206f + f * 0.055922f))};
    result.bits += whole * (1 << 23);
    return result.real;
}

static float dot(const float *a, const float *b, int count, float sum)
{
    for (int i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

static float squared_distance(const float *a, const float *b)
{
    float sum = 0;
    for (int i = 0; i < INPUTS; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

void run(const float *reading, float *result)
{
    float x[INPUTS], hidden[UNITS];
#if defined(HOPFIELD)
    for (int i = 0; i < INPUTS; i++) result[i] = reading[i] > middle[i] ? 1 : -1;
#else
    for (int i = 0; i < INPUTS; i++) x[i] = (reading[i] - middle[i]) * gain[i];
#endif

#if defined(PERCEPTRON)
    for (int u = 0; u < UNITS; u++) result[u] = dot(weights + u * INPUTS, x, INPUTS, bias[u]);
#elif defined(THRESHOLD)
    for (int u = 0; u < UNITS; u++) hidden[u] = dot(weights + u * INPUTS, x, INPUTS, bias[u]) >= 0;
    for (int r = 0; r < RESULTS; r++) result[r] = dot(outputs + r * UNITS, hidden, UNITS, bias[r]);
#elif defined(RBF)
    for (int u = 0; u < UNITS; u++) hidden[u] = exponential(-0.5f * squared_distance(x, weights + u * INPUTS));
    for (int r = 0; r < RESULTS; r++) result[r] = dot(outputs + r * UNITS, hidden, UNITS, bias[r]);
#elif defined(PNN)
    for (int r = 0; r < RESULTS; r++) {
        float sum = 0;
        for (int u = r; u < UNITS; u += RESULTS) sum += exponential(-0.5f * squared_distance(x, weights + u * INPUTS));
        result[r] = sum;
    }
#elif defined(SOM)
    float least = 1e30f;
    int winner = 0;
    for (int u = 0; u < UNITS; u++) {
        const float square = squared_distance(x, weights + u * INPUTS);
        if (square < least) least = square, winner = u;
    }
    result[0] = winner;
    result[1] = least;
#elif defined(HOPFIELD)
    for (int sweep = 0, changed = 1; changed && sweep < 16; sweep++) {
        changed = 0;
        for (int u = 0; u < UNITS; u++) {
            const float sign = dot(weights + u * UNITS, result, UNITS, bias[u]) >= 0 ? 1 : -1;
            changed |= sign != result[u];
            result[u] = sign;
        }
    }
#elif defined(SUGENO)
    float weighted = 0, total = 0;
    for (int u = 0; u < UNITS; u++) {
        float square = 0;
        for (int i = 0; i < INPUTS; i++) {
            const float offset = (x[i] - weights[u * INPUTS + i]) * sharpness[u * INPUTS + i];
            square += offset * offset;
        }
        const float strength = exponential(-0.5f * square);
        weighted += strength * dot(outputs + u * INPUTS, x, INPUTS, bias[u]);
        total += strength;
    }
    result[0] = weighted / total;
#endif
}
