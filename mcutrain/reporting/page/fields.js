// A box or a menu in which one reading is typed or chosen.

const STEPS_IN_A_RANGE = 500; // a pointer is no finer

// A reading that was pointed at, with no more digits than it deserves.
function tidy(value, column, span = column.high - column.low) {
  if (column.isWhole) return Math.round(value);
  const step = 10 ** Math.floor(Math.log10((span || 1) / STEPS_IN_A_RANGE));
  return Number((Math.round(value / step) * step).toPrecision(12));
}

function middleOf(column) {
  return column.categories.length ? 0 : tidy((column.low + column.high) / 2, column);
}

function readingInWords(value, column) {
  return column.categories[value] ?? spell(value);
}

// What the user should know about a reading that training never met.
function rangeRemark(value, { low, high, limits }) {
  if (!(value < low || value > high)) return "";
  const remark = `${value < low ? "Below" : "Above"} the training range, ${spell(low, 5)} to ${spell(high, 5)}.`;
  const taken = limits.length ? clamp(value, ...limits) : value;
  return taken === value ? remark : `${remark} It counts as ${spell(taken, 5)}.`;
}

// Calls `changed` with each new reading, and with undefined while the text is none.
function readingField(column, changed) {
  const control = column.categories.length
    ? element(
        "select",
        {},
        ...column.categories.map((name, code) => new Option(name, code)),
        new Option("(missing)", ""),
      )
    : element("input", {
        type: "text",
        placeholder: "missing",
        autocomplete: "off",
        spellcheck: false,
      });
  let held;

  function complain(message) {
    control.setCustomValidity(message);
    control.ariaInvalid = Boolean(message);
  }

  control.oninput = () => {
    try {
      held = column.categories.length
        ? parseInt(control.value)
        : readCell(control.value.trim(), column);
    } catch (error) {
      if (!(error instanceof Complaint)) throw error;
      complain(`${control.ariaLabel}: ${error.message}`);
      return changed(undefined);
    }
    complain("");
    changed(held);
  };

  // What the user typed stays as it is, until the reading changes or is loaded `anew`.
  function show(value, anew) {
    if (!anew && Object.is(value, held)) return;
    held = value;
    control.value = Number.isNaN(value) ? "" : value;
    complain("");
  }
  return { control, show };
}

// There is no answer while any field holds something unreadable.
function complainsOfAField() {
  const field = byId("controls").querySelector("input:invalid[type=text]");
  if (field) showNoAnswer(field.validationMessage, "complaint");
  return Boolean(field);
}
