// Strokes and taps on a surface, by mouse, pen or finger.

const MOUSE_SLOP = 4;
const TOUCH_SLOP = 16; // in pixels: a shorter move is a tap

// A place is [across, down], each from 0 to 1. `stroke` is given the two ends of each piece of a
// drag. On a surface that takes a `tap`, a finger must move sideways to draw, so that the page can
// be scrolled.
function onDrag(surface, { stroke, tap }) {
  let origin = null;
  let box;
  let last;
  let isStroke;

  function placeOfPointer({ clientX, clientY }) {
    return [(clientX - box.left) / box.width, (clientY - box.top) / box.height].map((share) =>
      clamp(share, 0, 0.9999),
    );
  }

  function hasSetOff(event) {
    const [across, down] = [
      Math.abs(event.clientX - origin.clientX),
      Math.abs(event.clientY - origin.clientY),
    ];
    return event.pointerType === "mouse"
      ? Math.max(across, down) > MOUSE_SLOP
      : across > Math.max(down, TOUCH_SLOP);
  }

  surface.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    surface.setPointerCapture(event.pointerId);
    box = surface.getBoundingClientRect();
    [origin, last, isStroke] = [event, placeOfPointer(event), !tap];
    if (isStroke) stroke(last, last);
  };
  surface.onpointermove = (event) => {
    if (event.pointerId !== origin?.pointerId) return;
    isStroke ||= hasSetOff(event);
    if (!isStroke) return;
    const from = last;
    last = placeOfPointer(event);
    stroke(from, last);
  };
  surface.onpointerup = surface.onpointercancel = (event) => {
    if (event.pointerId !== origin?.pointerId) return;
    origin = null;
    if (!isStroke && event.type === "pointerup") tap(last);
    surface.dispatchEvent(new Event("dragged"));
  };
}
