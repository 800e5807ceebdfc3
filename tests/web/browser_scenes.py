"""What a person does in the browser: `browser_scenes.py HOWDAH SCENE`, beside a new cluster.

Pages are never reloaded while a scene waits, so whatever changes has changed live. A scene fails on
any console error that it does not expect, and on any request to another origin.
"""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from browser import open_page

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp; %41 ?#`\\ 象"
errors = []


def files(page):
    page.goto("/")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    page.get_by_role("link", name="Files").press("Enter")
    button(page, "New folder").press("Enter")
    answer(page, "in box")
    page.get_by_role("link", name="in box").click()
    expect(page.locator("main")).to_contain_text("This folder is empty")

    content = b"a line of text\n" * 200_000
    upload(page, "notes.txt", content)
    expect(page.get_by_role("link", name="notes.txt", exact=True)).to_be_visible()
    assert howdah("dfs", "-cat", "/in box/notes.txt").stdout == content
    assert not errors, errors

    # A name that is taken is refused, which Chromium logs, and replaced only if the user agrees.
    upload(page, "notes.txt", b"unwanted")
    button(page.get_by_role("dialog"), "Cancel").click()
    upload(page, "notes.txt", b"new text\n")
    assert howdah("dfs", "-cat", "/in box/notes.txt").stdout == content
    button(page.get_by_role("dialog"), "Replace").click()
    expect(page.locator("tbody")).to_contain_text("9 B")
    howdah("dfs", "-touchz", "/in box/other")
    button(page, "Rename other").click()
    answer(page, "notes.txt")
    expect(page.get_by_role("status")).to_contain_text("already exists")
    assert len(errors) == 3 and all("403" in error for error in errors), errors
    errors.clear()

    page.get_by_role("link", name="notes.txt").click()
    expect(page.locator("#preview pre")).to_have_text("new text")
    expect(page.locator("#blocks .replica")).to_have_count(1)
    button(page, "Rename").click()
    answer(page, "a+b & c%.txt")
    expect(page.locator("h1")).to_have_text("a+b & c%.txt")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "a+b & c%.txt"
    assert Path(download.value.path()).read_bytes() == b"new text\n"

    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text("cannot be undone")
    button(page.get_by_role("dialog"), "Delete").click()
    expect(page.locator("h1")).to_have_text("in box")
    assert howdah("dfs", "-ls", "-C", "/in box").stdout == b"/in box/other\n"


def jobs(page):
    howdah("dfs", "-put", "-", "/in", stdin=b"b\na\n")
    gate = Path("gate").resolve()
    page.goto(stream("/out", f"while [ ! -e {gate} ]; do sleep 0.05; done; cat"))
    expect(page.locator("h1")).to_contain_text("Running")
    expect(page.locator("#timeline .bar").first).to_be_visible()
    settings = page.locator("#settings summary")
    settings.press("Enter")
    gate.touch()
    expect(page.locator("h1")).to_contain_text("Succeeded")
    expect(settings).to_be_focused()
    expect(page.locator("#settings dl")).to_be_visible()
    page.get_by_role("link", name="Open the output").click()
    page.get_by_role("link", name="part-00000").click()
    expect(page.locator("#preview pre")).to_have_text("a b")

    page.goto(stream("/failed", "echo warming up >&2; echo 'KeyError: price' >&2; exit 3"))
    expect(page.locator("#failure .headline")).to_have_text("KeyError: price")
    expect(page.locator("#timeline .failed.retry").first).to_be_visible()
    page.get_by_role("link", name="Open the task's log").click()
    expect(page.locator("#stderr pre")).to_have_text("warming up KeyError: price")

    page.goto(stream("/killed", "sleep 600"))
    button(page, "Kill job").click()
    button(page.get_by_role("dialog"), "Kill job").click()
    expect(page.locator("h1")).to_contain_text("Killed")
    assert b"KILLED" in howdah("job", "-list", "all").stdout


def nodes(page):
    page.goto("/nodes")
    state = page.get_by_role("region", name="node2").locator(".state")
    expect(state).to_have_text("Live")
    for daemon in json.loads(howdah("status", "--json").stdout)["daemons"]:
        if daemon["node"] == "node2":
            os.kill(daemon["pid"], signal.SIGKILL)
    expect(state).to_have_text("Dead")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#health .headline")).to_have_text("node2 is dead.")
    howdah("start")
    expect(page.locator("#health .headline")).to_have_text("The cluster is healthy.")


def hostile_text(page):
    page.set_viewport_size({"width": 360, "height": 700})
    name = HOSTILE + "w" * 150
    html = "</pre><script>alert(1)</script>"
    page.goto("/files")
    upload(page, name, html.encode())
    expect(page.get_by_role("link", name=name)).to_be_visible()
    howdah("dfs", "-put", "-", "/in", stdin=b"x\n")
    Path("words").write_text(f"reporter:counter:{name},{name},1\nreporter:status:{name}\n{name}\n")
    say = f"cat {Path('words').resolve()} >&2"
    good, bad = stream("/good", say, name), stream("/bad", f"{say}; exit 1", name)
    for job, state in ((good, "Succeeded"), (bad, "Failed")):
        page.goto(job)
        expect(page.locator("h1")).to_contain_text(state)
    log = page.get_by_role("link", name="Open the task's log").get_attribute("href")

    file = f"/files/{quote(name, safe='')}"
    search = f"/jobs?search={quote(name, safe='')}"
    for address in ("/", "/nodes", "/files", search, good, bad, f"{good}/attempts", log, file):
        page.goto(address)
        if address != "/nodes":
            expect(page.locator("main")).to_contain_text(HOSTILE)
        expect(page.locator("main img, main script")).to_have_count(0)
        assert page.locator("html").evaluate("it => it.scrollWidth <= it.clientWidth"), address
    expect(page.locator("#preview pre")).to_have_text(html)
    page.goto(good)
    expect(page.locator("#counters dt").first).to_have_text(name)

    # Even at its own address, a stored page is saved and not shown.
    upload_to = "/webhdfs/v1/page.html?op="
    page.request.put(upload_to + "CREATE&data=true", data=html)
    with page.expect_download():
        page.evaluate("address => { location.href = address }", upload_to + "OPEN")


def howdah(*arguments, stdin=b""):
    done = subprocess.run([sys.argv[1], *arguments], input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done


def stream(output, script, name="test"):
    """Submits a job whose mapper is `script`, and returns the URL that it prints."""
    mapper = Path(f"{output.strip('/')}.sh")
    mapper.write_text(script)
    job = ["-D", f"mapreduce.job.name={name}", "-input", "/in", "-output", output, "-background"]
    said = howdah("streaming", *job, "-file", mapper, "-mapper", f"sh {mapper}").stderr
    return re.search(r"The url to track the job: (\S+)", said.decode())[1]


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def answer(page, text):
    field = page.get_by_role("dialog").get_by_role("textbox")
    expect(field).to_be_focused()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def upload(page, name, content):
    with page.expect_file_chooser() as chooser:
        button(page, "Upload").click()
    chooser.value.set_files({"name": name, "mimeType": "text/html", "buffer": content})


def main():
    site = json.loads(howdah("status", "--json").stdout)["http"]
    expect.set_options(timeout=60_000)
    with open_page(site) as page:
        page.set_default_timeout(60_000)
        page.on("console", lambda it: it.type in ("error", "warning") and errors.append(it.text))
        page.on("pageerror", lambda it: errors.append(str(it)))
        page.on("dialog", lambda it: (errors.append(f"a script said {it.message}"), it.dismiss()))
        page.on("request", lambda it: it.url.startswith(f"{site}/") or errors.append(it.url))
        try:
            globals()[sys.argv[2]](page)
        finally:
            print(*errors, sep="\n", file=sys.stderr)
    assert not errors


main()
