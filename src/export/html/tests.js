/** A run's table of tests. What it is narrowed to is kept in the address, so that it can be sent, and outlasts Back. */
class TestTable {
  static PAGE = 25;

  constructor(section, data) {
    Object.assign(this, { data, run: section.id.replace("run-", ""), tests: TestTable.unpack(data) });
    const parts = ["input", "select", ".matches", ".tests", ".more"].map((part) => section.querySelector(part));
    [this.search, this.outcome, this.matches, this.table, this.more] = parts;
    this.timeline = section.querySelector("canvas") && new Timeline(section, data, this.tests);
    this.columns = [["id", "Test"], ["outcome", "Outcome"]];
    if (data.has_lengths) this.columns.push(["length", "Time"], ["setup", "Setup"], ["call", "Call"], ["teardown", "Teardown"]);
    if (this.tests.some((test) => test.cpu !== null)) this.columns.push(["cpu", "CPU"], ["runqueue", "Run queue"], ["wait", "Wait"]);
    this.columns.push(["workerName", "Worker"]);
    if (data.has_starts) this.columns.push(["start", "Start"], ["end", "End"]);
    [this.sortKey, this.descending] = data.has_lengths ? ["length", true] : ["id", false];
    this.addHeader();
    this.addOutcomes();
    this.listen(section);
    this.readAddress();
  }

  static unpack(data) {
    return data.tests.map(([file, name, worker, outcome, [start, length, setup, call, teardown], time]) => {
      const [cpu, runqueue, wait] = time ?? [null, null, null];
      const [word, trouble] = data.outcomes[outcome];
      const times = { start, end: start + length, length, setup, call, teardown, cpu, runqueue, wait };
      return { id: data.files[file] + name, worker, workerName: data.workers[worker], outcome: word, trouble, ...times };
    });
  }

  addHeader() {
    const header = this.table.tHead.insertRow();
    for (const [key, name] of this.columns) {
      const button = element(element(header, "th"), "button", name);
      button.onclick = () => {
        this.descending = key === this.sortKey ? !this.descending : !["id", "outcome", "workerName", "start", "end"].includes(key);
        this.sortKey = key;
        this.narrow();
      };
    }
  }

  addOutcomes() {
    const add = (name, value, has) => this.tests.some(has) && this.outcome.add(new Option(`${name} (${count(this.tests.filter(has).length)})`, value));
    add("Any trouble", "trouble", (test) => test.trouble);
    for (const [word] of this.data.outcomes) add(word, word, (test) => test.outcome === word);
  }

  listen(section) {
    this.search.oninput = this.outcome.onchange = () => {
      const wanted = Object.entries({ q: this.search.value, outcome: this.outcome.value }).filter(([, value]) => value);
      history.replaceState(null, "", wanted.length ? `?${new URLSearchParams([...wanted, ["run", this.run]])}` : location.pathname);
      this.narrow();
    };
    this.more.onclick = () => this.addRows(4 * TestTable.PAGE);
    addEventListener("popstate", () => this.readAddress());
    for (const link of section.querySelectorAll("a[href^='?q=']")) {
      link.onclick = (event) => {
        event.preventDefault();
        history.pushState(null, "", link.href);
        this.readAddress();
      };
    }
  }

  readAddress() {
    const given = new URLSearchParams(location.search);
    const own = (name) => ((given.get("run") ?? this.run) === this.run && given.get(name)) || "";
    const isNew = this.search.value !== own("q") || this.outcome.value !== own("outcome");
    [this.search.value, this.outcome.value] = [own("q"), own("outcome")];
    this.outcome.selectedIndex = Math.max(0, this.outcome.selectedIndex);
    this.narrow();
    if (isNew && this.found !== this.tests && !location.hash) this.search.scrollIntoView({ block: "center" });
  }

  narrow() {
    const [text, outcome] = [this.search.value.trim(), this.outcome.value];
    const lowered = text.toLowerCase();
    const endedSo = (test) => !outcome || test.outcome === outcome || (outcome === "trouble" && test.trouble);
    this.found = text || outcome ? this.tests.filter((test) => endedSo(test) && test.id.toLowerCase().includes(lowered)) : this.tests;
    this.timeline?.highlight(this.found === this.tests ? null : this.found);

    const [key, sign] = [this.sortKey, this.descending ? -1 : 1];
    const isExact = (test) => test.id === text || test.id.endsWith(`::${text}`);
    const order = (a, b) => sign * ((a[key] > b[key]) - (a[key] < b[key]));
    this.sorted = [...this.found].sort(text ? (a, b) => isExact(b) - isExact(a) || order(a, b) : order);
    this.columns.forEach(([own], at) => {
      this.table.tHead.rows[0].cells[at].ariaSort = own !== key ? null : this.descending ? "descending" : "ascending";
    });
    this.table.tBodies[0].replaceChildren();
    this.addRows(TestTable.PAGE);
  }

  addRows(most) {
    const body = this.table.tBodies[0];
    for (const test of this.sorted.slice(body.rows.length, body.rows.length + most)) this.fill(body.insertRow(), test);
    this.more.hidden = body.rows.length === this.sorted.length;

    const [all, unnamed] = [count(this.sorted.length), this.data.attempts - this.tests.length];
    const noun = (this.found === this.tests ? ["attempt", "attempts"] : ["match", "matches"])[Number(this.sorted.length !== 1)];
    const among = ` among the ${count(this.tests.length)} failed and longest attempts. This page leaves out the other ${count(unnamed)}; the JSON report has all.`;
    const shown = this.more.hidden ? "" : `${count(body.rows.length)} of `;
    this.matches.textContent = `${shown}${all} ${noun}${unnamed ? among : ""}`;
  }

  fill(row, test) {
    row.classList.toggle("failed", test.trouble);
    for (const [key, name] of this.columns) {
      const cell = row.insertCell();
      const text = typeof test[key] === "string" ? test[key] : span(test[key], key === "start" || key === "end" ? 1e4 : undefined);
      cell.dataset.name = name;
      if (key === "id" && this.table.dataset.testPage) {
        element(cell, "a", text).href = this.table.dataset.testPage + encodeURIComponent(test.id.toWellFormed());
      } else if (key === "start" && this.timeline) {
        const button = element(cell, "button", text);
        button.title = "Show it on the timeline";
        button.onclick = () => this.timeline.showTest(test);
      } else {
        cell.textContent = text;
      }
    }
    row.onclick = (event) => event.target.closest("a, button") || getSelection().toString() || this.timeline?.showTest(test);
  }
}

for (const script of document.querySelectorAll(".run script")) new TestTable(script.closest(".run"), JSON.parse(script.textContent));
