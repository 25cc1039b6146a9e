/* An application of your own: it reads a line of sensor readings and answers with the class.
 *
 *     mcutrain train readings.csv -o model.json
 *     mcutrain build model.json --board pico --main examples/serial_classifier.c -o app.uf2
 *
 * Copy app.uf2 to the Pico's boot drive, open its serial port, and type a row such as 21.5,-3,40
 */
#include <stdbool.h>

#include "board.h"
#include "model.h"

static void print(const char *text)
{
    while (*text) board_write_byte((uint8_t)*text++);
}

/* Reads one decimal number, and leaves the byte that ended it in `next`. */
static float read_number(uint8_t *next)
{
    const bool is_negative = *next == '-';
    float digits = 0, divisor = 1;
    bool in_fraction = false;
    if (is_negative) *next = board_read_byte();
    for (; *next == '.' || (*next >= '0' && *next <= '9'); *next = board_read_byte()) {
        if (*next == '.') {
            in_fraction = true;
        } else {
            digits = 10 * digits + (float)(*next - '0');
            if (in_fraction) divisor *= 10;
        }
    }
    return (is_negative ? -digits : digits) / divisor;
}

/* Reads up to the end of the line, and gives the count of numbers that were on it. */
static int read_line(float *readings)
{
    int count = 0;
    uint8_t next = board_read_byte();
    while (next != '\r' && next != '\n') {
        if (next == '-' || next == '.' || (next >= '0' && next <= '9')) {
            const float number = read_number(&next);
            if (count < MODEL_INPUTS) readings[count] = number;
            count++;
        } else {
            next = board_read_byte();
        }
    }
    return count;
}

int main(void)
{
    static float readings[MODEL_INPUTS];
    for (;;) {
        const int count = read_line(readings);
        if (count == 0) continue;
        print(count == MODEL_INPUTS ? model_label(model_classify_float(readings))
                                    : "wrong number of readings");
        print("\r\n");
    }
}
