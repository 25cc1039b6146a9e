"""A user of a page, who has a mouse or a finger, a keyboard and a clipboard."""

import numpy as np

SCREENS = {
    "desktop": {"viewport": {"width": 1200, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True},
}
_FIND_OVERFLOW = """() => [...document.querySelectorAll("html, main *:not(svg *)")]
    .filter((it) => it.matches("html") || /auto|scroll/.test(getComputedStyle(it).overflow))
    .filter((it) => !it.matches("textarea, select, input, .happenings"))
    .filter((it) => it.scrollWidth > it.clientWidth
        || (!it.matches("html") && it.scrollHeight > it.clientHeight))
    .map((it) => it.id || it.tagName)"""


class Visit:
    def __init__(self, page, is_phone):
        self.page, self.is_phone = page, is_phone
        self.chromium = page.context.new_cdp_session(page)
        self.opened, self.requests, self.complaints = [], [], []
        self.listeners = {
            "request": lambda request: self.requests.append(request.url),
            "console": lambda message: self.complaints.append(message.text),
            "pageerror": lambda error: self.complaints.append(error.message),
        }
        for event, listener in self.listeners.items():
            page.on(event, listener)
        page.emulate_media(color_scheme="light")

    def open(self, path):
        self.check_width()
        self.opened.append(path.as_uri())
        self.page.goto(path.as_uri())
        if self.page.locator("#playground").count():
            self.page.wait_for_selector("#headline > *", timeout=60_000)
        return self

    def check_width(self):
        if self.opened:
            assert self.page.evaluate(_FIND_OVERFLOW) == []
            assert self.page.evaluate("innerWidth") == self.page.viewport_size["width"]

    def leave(self):
        for event, listener in self.listeners.items():
            self.page.remove_listener(event, listener)
        self.chromium.detach()
        assert [url for url in self.requests if not url.startswith("data:")] == self.opened
        assert self.complaints == []
        self.check_width()

    def text(self, selector):
        return " ".join(self.page.inner_text(selector).split())

    def texts(self, selector):
        return [" ".join(each.split()) for each in self.page.locator(selector).all_inner_texts()]

    def numbers(self, selector):
        """Every digit of the quantities that are shown."""
        found = self.page.locator(f"{selector} data").evaluate_all("all => all.map(it => it.value)")
        return [float(each) for each in found]

    def raw_scores(self):
        return [int(each.replace(",", "")) for each in self.texts(".classes td:last-child")]

    def extras(self):
        return dict(zip(self.texts(".extras tbody th"), self.texts(".extras td"), strict=True))

    def field(self, name):
        return self.page.get_by_label(name, exact=True)

    def press(self, name, role="button"):
        control = self.page.get_by_role(role, name=name, exact=True)
        control.tap() if self.is_phone else control.click()

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def paste(self, text, into="Paste your own rows"):
        self.field(into).focus()
        self.page.evaluate("text => navigator.clipboard.writeText(text)", text)
        self.keys("Control+A", "Control+V")

    def drag(self, surface, *places):
        """Through places on an element, as shares of its width and height. One place is a tap."""
        surface.evaluate("it => it.scrollIntoView({block: 'center'})")
        box = surface.bounding_box()
        points = np.array(places) * (box["width"], box["height"]) + (box["x"], box["y"])
        first, *others = points.tolist()
        if self.is_phone:
            self.touch("touchStart", first)
            for point in others:
                self.touch("touchMove", point)
            self.page.wait_for_timeout(120)  # or it is a fling, which swallows the next tap
            self.touch("touchEnd")
            return
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for point in others:
            self.page.mouse.move(*point)
        self.page.mouse.up()

    def touch(self, kind, *points):
        event = {"type": kind, "touchPoints": [{"x": x, "y": y} for x, y in points]}
        self.chromium.send("Input.dispatchTouchEvent", event)

    def scroll_over(self, surface):
        """By a finger that starts on the element, or by the wheel. Returns once the page moves."""
        surface.evaluate("it => it.scrollIntoView({block: 'center'})")
        box, before = surface.bounding_box(), self.page.evaluate("scrollY")
        if self.is_phone:
            way = [(0.3 + 0.002 * step, 0.5 - 12 * step / box["height"]) for step in range(6)]
            self.drag(surface, *way)
        else:
            surface.hover()
            self.page.mouse.wheel(0, 60)
        self.page.wait_for_function("before => scrollY > before", arg=before, timeout=10_000)

    def give_file(self, path):
        """Dropped on the playground from a desktop, or chosen on a phone."""
        before = self.text("#playground")
        if self.is_phone:
            with self.page.expect_file_chooser() as chooser:
                self.page.locator(".chooser").tap()
            chooser.value.set_files(path)
        else:
            self.page.locator(".toolbar").scroll_into_view_if_needed()
            box = self.page.locator(".toolbar").bounding_box()
            data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
            for kind in ("dragEnter", "dragOver", "drop"):
                event = {"type": kind, "x": box["x"] + 5, "y": box["y"] + 5, "data": data}
                self.chromium.send("Input.dispatchDragEvent", event)
        changed = (
            "before => document.all.playground.innerText.trim().split(/\\s+/).join(' ') !== before"
        )
        self.page.wait_for_function(changed, arg=before)
