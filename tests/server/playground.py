"""The playground in one of Playwright's pages."""

ASKING = "**/v1/query?form"


class Playground:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def open(self, fragment=""):
        self.page.goto(f"{self.url}/{fragment}")
        return self.answer()

    def choose(self, mode):
        self.page.check(f"#mode-{mode}")
        return self.answer()

    def field(self, name):
        return self.page.locator(f'[name="{name}"]')

    def ask(self, **values):
        for name, value in values.items():
            self.field(name).fill(value)
        self.page.keyboard.press("Control+Enter")
        return self.answer()

    def answer(self):
        self.page.wait_for_selector("#result[data-state=answered]")
        return " ".join(self.page.inner_text("#answer").split())

    def marked(self):
        return [line.strip() for line in self.page.locator(".marked").all_text_contents()]

    def invalid(self):
        return [each.get_attribute("name") for each in self.page.locator("[aria-invalid]").all()]

    def headline(self):
        return " ".join(self.page.inner_text(".headline").split())

    def listing(self, title):
        return self.page.locator("details", has_text=title).locator("pre").text_content()
