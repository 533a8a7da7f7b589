from docgen.pages import PAGES, refreshed

for page in PAGES:
    old = page.read_text("utf-8")
    if (new := refreshed(old)) != old:
        page.write_text(new, "utf-8")
        print(f"rewrote {page}")
