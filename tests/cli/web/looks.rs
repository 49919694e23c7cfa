//! Checks how a page looks, and works it by keyboard and mouse.

use serde_json::json;

use crate::browser::Browser;

impl Browser {
    /// At phone and desktop width, and in both colour schemes: nothing is off the screen, no labels
    /// overlap, all text has contrast, and the browser has no complaints.
    #[track_caller]
    pub(super) fn looks_right(&mut self, name: &str) {
        self.settle();
        let (own_width, mut backgrounds) = (self.evaluate("innerWidth"), Vec::new());
        for (width, scheme) in [
            (360, "dark"),
            (360, "light"),
            (1200, "dark"),
            (1200, "light"),
        ] {
            let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            self.call("Emulation.setEmulatedMedia", features);
            self.set_width(width);
            self.screenshot(&format!("{name}-{width}-{scheme}"));
            let faults = self.evaluate(include_str!("layout.js"));
            assert_eq!(
                faults,
                json!([]),
                "{name}, {width} pixels wide and {scheme}"
            );
            backgrounds.push(self.evaluate("getComputedStyle(document.body).backgroundColor"));
        }
        self.set_width(own_width.as_u64().unwrap() as u32);
        assert_ne!(backgrounds[0], backgrounds[1]);
        assert_eq!(self.complaints, [""; 0]);
    }

    /// Waits until the scripts have shown what the address says.
    #[track_caller]
    pub(super) fn settle(&mut self) {
        self.wait_until("!document.querySelector('[aria-busy=true]')");
    }

    /// Presses Tab until the element has the focus.
    #[track_caller]
    pub(super) fn tab_to(&mut self, selector: &str) {
        self.settle();
        let has_focus = format!("document.activeElement.matches({selector:?})");
        let is_reached = (0..100).any(|_| {
            self.press("Tab", 9);
            self.evaluate(&has_focus) == true
        });
        assert!(is_reached, "no Tab leads to {selector}");
    }

    /// Replaces the text of the field that has the focus. A line break is Enter.
    pub(super) fn type_text(&mut self, text: &str) {
        self.evaluate("document.activeElement.select?.()");
        for it in text.chars() {
            let (key, text, code) = match it {
                '\n' => ("Enter".to_owned(), '\r', 13),
                _ => (it.to_string(), it, 0),
            };
            let event =
                json!({"type": "keyDown", "key": key, "text": text, "windowsVirtualKeyCode": code});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// Drags the mouse between two fractions of the plot's width.
    pub(super) fn drag(&mut self, from: f64, to: f64) {
        let area =
            self.evaluate("document.querySelector('.area').getBoundingClientRect().toJSON()");
        let [left, width, top] = ["left", "width", "top"].map(|it| area[it].as_f64().unwrap());
        for (kind, at) in [
            ("mousePressed", from),
            ("mouseMoved", to),
            ("mouseReleased", to),
        ] {
            let (x, y) = (left + at * width, top + 99.0);
            let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    #[track_caller]
    pub(super) fn has_in_address(&mut self, part: &str) {
        self.wait_until(&format!("(location.href + '&').includes({part:?})"));
        self.settle();
    }

    /// How many of `selector` the plot with this title has.
    pub(super) fn count_in_plot(&mut self, title: &str, selector: &str) -> u64 {
        let all = format!("document.querySelectorAll('.plot[aria-label^={title:?}] {selector}')");
        self.evaluate(&format!("{all}.length")).as_u64().unwrap()
    }
}
