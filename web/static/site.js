// The server renders every page. This keeps one up to date, and carries out its buttons.
// Users' text reaches the document only through textContent, or in HTML that the server escaped.

const main = document.querySelector("main");
const live = document.querySelector("#live");
const dialog = document.querySelector("#question");

// ---- Live updates

let timer;
let isPaused = false;
let loads = 0;

/** Loads the page again, and changes only what differs, so that focus and scrolling stay put. */
async function refresh() {
  const [load, started] = [++loads, performance.now()];
  const response = await fetch(location.href, { signal: AbortSignal.timeout(40_000) }).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (load !== loads) return;
  const page = new DOMParser().parseFromString(html ?? "", "text/html");
  const fresh = page.querySelector("main");
  if (response?.redirected || response?.status === 401) return location.reload();
  if (fresh) {
    localizeTimes(fresh);
    patch(main, fresh);
    document.title = page.title;
  }
  schedule(Boolean(fresh), performance.now() - started);
}

/** A page that is slow to load is loaded less often, and one that nobody sees not at all. */
function schedule(isConnected = true, tookMs = 0) {
  clearTimeout(timer);
  const period = Number(main.dataset.refresh);
  if (period && !isPaused && !document.hidden) {
    timer = setTimeout(refresh, Math.max(period, Math.min(3 * tookMs, 10_000)));
  }
  if (!live) return;
  const [text, tone] = isPaused ? ["Paused", "unknown"] : isConnected ? ["Live", "good"] : ["Connection lost", "bad"];
  Object.assign(live, { hidden: !period, textContent: text, className: `state ${tone}` });
}

function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the reader's choice.
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  let next = old.firstChild;
  const dropUntil = (kept) => {
    while (next && next !== kept) [next] = [next.nextSibling, next.remove()];
  };
  for (const child of [...fresh.childNodes]) {
    const namesake = child.id && old.children.namedItem(child.id);
    if (namesake) dropUntil(namesake);
    if (next?.nodeName === child.nodeName && next.id === child.id) {
      patch(next, child);
      next = next.nextSibling;
    } else {
      old.insertBefore(child, next);
    }
  }
  dropUntil(null);
}

const day = { month: "short", day: "numeric" };
const thisYear = new Intl.DateTimeFormat([], { ...day, hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const otherYear = new Intl.DateTimeFormat([], { ...day, year: "numeric" });

function localizeTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.textContent = (date.getFullYear() === new Date().getFullYear() ? thisYear : otherYear).format(date);
  }
}

// ---- Buttons. Paths stay percent-encoded, as the server gave them, until they are shown.

const nameOf = (path) => decodeURIComponent(path.slice(path.lastIndexOf("/") + 1));
const parentOf = (path) => path.slice(0, path.lastIndexOf("/"));
const encodePath = (path) => path.split("/").map(encodeURIComponent).join("/");
const place = () => document.querySelector("#place");
const inFolder = (name) => `${place().dataset.path.replace(/\/$/, "")}/${encodePath(name)}`;

const actions = {
  upload() {
    const picker = Object.assign(document.createElement("input"), { type: "file", multiple: true });
    picker.onchange = () => uploadAll([...picker.files]);
    picker.click();
  },

  async newFolder() {
    const name = await ask({ title: "New folder", verb: "Create", value: "" });
    if (name) await send("PUT", `/webhdfs/v1${inFolder(name)}?op=MKDIRS`);
  },

  async rename(button) {
    const holder = button.closest("[data-path]");
    const { path } = holder.dataset;
    const text = "A path that begins with / moves it to another folder.";
    const name = await ask({ title: `Rename ${nameOf(path)}`, text, verb: "Rename", value: nameOf(path) });
    if (!name || name === nameOf(path)) return;
    const target = name.startsWith("/") ? encodePath(name) : `${parentOf(path)}/${encodePath(name)}`;
    await send("PUT", `/webhdfs/v1${path}?op=RENAME&renameoptions=NONE&destination=${target}`);
    if (holder === place()) return `/files${target}`;
  },

  async remove(button) {
    const holder = button.closest("[data-path]");
    const { path, folder } = holder.dataset;
    const [isFolder, hasTrash] = [folder !== undefined, "trash" in place().dataset && nameOf(path) !== ".Trash"];
    const title = `Delete ${nameOf(path)}${isFolder ? " and all that is in it" : ""}?`;
    const text = hasTrash ? "It will be moved to your trash." : "This cannot be undone.";
    if (!(await ask({ title, text, verb: "Delete" }))) return;
    await send("DELETE", `/api/v1/files${path}?recursive=${isFolder}`);
    if (holder === place()) return `/files${parentOf(path)}`;
  },

  async kill(button) {
    const { job } = button.closest("[data-job]").dataset;
    const text = "Its tasks stop, and it leaves no output.";
    if (await ask({ title: "Kill this job?", text, verb: "Kill job" })) await send("POST", `/api/v1/jobs/${job}/kill`);
  },
};

/** Shows what came of some work: an error, the page that it names, or else this page anew. */
async function perform(work) {
  try {
    const next = await work();
    if (next) location.assign(next);
    else await refresh();
  } catch (error) {
    notify(error.message, "bad");
  }
}

let uploads = Promise.resolve();
let unfinishedUploads = 0;

/** One at a time, so that the browser keeps connections for the page itself. */
function uploadAll(files) {
  for (const file of files) {
    const path = inFolder(file.name);
    unfinishedUploads++;
    uploads = uploads.then(() => perform(() => upload(file, path))).finally(() => unfinishedUploads--);
  }
}

async function upload(file, path) {
  let url = `/webhdfs/v1${path}?op=CREATE`;
  // Asked first, so that no bytes are sent in vain.
  const refusal = await send("PUT", `${url}&noredirect=true`).catch((error) => error);
  if (refusal?.exception === "FileAlreadyExistsException") {
    const text = "The old file stays until all of the new one has arrived.";
    if (!(await ask({ title: `Replace ${file.name}?`, text, verb: "Replace" }))) return;
    url += "&overwrite=true";
  } else if (refusal) {
    throw refusal;
  }
  const stop = new AbortController();
  const notice = notify(`Uploading ${file.name}`, "running", "Cancel", () => stop.abort());
  const show = (share) => (notice.firstChild.textContent = `Uploading ${file.name}: ${Math.floor(100 * share)}%`);
  try {
    await send("PUT", `${url}&data=true`, file, show, stop.signal);
  } catch (error) {
    if (!stop.signal.aborted) throw new Error(`${file.name} was not stored: ${error.message}`);
    return;
  } finally {
    notice.remove();
  }
  const done = notify(`Uploaded ${file.name}`, "good");
  setTimeout(() => done.remove(), 4000);
}

/** XMLHttpRequest, because fetch tells nothing of an upload's progress. */
function send(method, url, body, onProgress, signal) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => onProgress?.(loaded / total);
    request.onloadend = () => {
      if (request.status >= 200 && request.status < 300) return resolve();
      const cause = request.response?.error ?? request.response?.RemoteException;
      reject(Object.assign(new Error("The request did not get through."), cause));
    };
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

/** Resolves to what was typed if there is a `value` to edit, or else to whether the user agreed. */
async function ask({ title, text = "", verb, value }) {
  const closed = () => new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  while (dialog.open) await closed();
  const [field, yes, no] = dialog.querySelectorAll("input, button");
  const isEdit = value !== undefined;
  dialog.querySelector("h2").textContent = title;
  Object.assign(dialog.querySelector("p"), { textContent: text, hidden: !text });
  Object.assign(field, { value: value ?? "", hidden: !isEdit, disabled: !isEdit });
  Object.assign(yes, { textContent: verb, className: `button ${isEdit ? "primary" : "danger"}` });
  dialog.returnValue = "no";
  dialog.showModal();
  if (isEdit) field.select();
  else no.focus();
  await closed();
  return dialog.returnValue === "yes" && (!isEdit || field.value);
}

function notify(text, tone, verb = "Close", onClose) {
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const notice = element("div", { className: `verdict ${tone}` });
  const onclick = onClose ?? (() => notice.remove());
  notice.append(element("span", { className: "name", textContent: text }));
  notice.append(element("button", { className: "plain", textContent: verb, onclick }));
  document.querySelector("#notices").append(notice);
  return notice;
}

// ---- Events

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-action]");
  if (button) perform(() => actions[button.dataset.action](button));
});

for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    if (!place()?.hasAttribute("data-folder") || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type !== "drop") return;
    if ([...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
      notify("Only files can be dropped here. To copy a folder, use howdah dfs -put.", "bad");
    } else {
      uploadAll([...event.dataTransfer.files]);
    }
  });
}

addEventListener("beforeunload", (event) => unfinishedUploads && event.preventDefault());

const resume = () => (main.dataset.refresh && !isPaused && !document.hidden ? refresh() : schedule());
document.addEventListener("visibilitychange", resume);
live?.addEventListener("click", () => {
  isPaused = !isPaused;
  resume();
});

localizeTimes(main);
schedule();
