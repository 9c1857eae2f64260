const SHOWN = 25;

function unpack(data) {
  return data.tests.map(([file, name, worker, outcome, [start, length, setup, teardown], time]) => {
    const [cpu, runqueue, wait] = time ?? [null, null, null];
    const [word, trouble] = data.outcomes[outcome];
    const id = data.files[file] + name;
    return { id, worker, workerName: data.workers[worker], outcome: word, trouble, start, length, setup, teardown, cpu, runqueue, wait };
  });
}

/** Fills a run's table of tests, and ties it and the search box to the timeline. */
function enliven(section, data) {
  const tests = unpack(data);
  const timeline = section.querySelector("canvas") && new Timeline(section, data, tests);
  const search = section.querySelector("input");
  const table = section.querySelector(".tests");
  const columns = [["length", "Time"], ["id", "Test"], ["outcome", "Outcome"], ["workerName", "Worker"], ["setup", "Setup"], ["teardown", "Teardown"]];
  if (tests.some((test) => test.cpu !== null)) columns.push(["cpu", "CPU"], ["runqueue", "Run queue"], ["wait", "Wait"]);
  let [sortKey, descending, found] = ["length", true, tests];

  const header = table.tHead.insertRow();
  for (const [key, name] of columns) {
    const button = header.appendChild(document.createElement("th")).appendChild(document.createElement("button"));
    button.textContent = name;
    button.onclick = () => {
      [sortKey, descending] = [key, key === sortKey ? !descending : typeof tests[0][key] !== "string"];
      fill();
    };
  }

  function fill() {
    columns.forEach(([key], at) => (header.cells[at].ariaSort = key !== sortKey ? null : descending ? "descending" : "ascending"));
    const order = (a, b) => (a[sortKey] > b[sortKey]) - (a[sortKey] < b[sortKey]);
    table.tBodies[0].replaceChildren();
    for (const test of [...found].sort((a, b) => (descending ? order(b, a) : order(a, b))).slice(0, SHOWN)) {
      const row = table.tBodies[0].insertRow();
      for (const [key] of columns) row.insertCell().textContent = typeof test[key] === "string" ? test[key] : span(test[key]);
      row.onclick = () => {
        timeline?.show(test.start - test.length, test.start + 2 * test.length);
        timeline?.canvas.scrollIntoView({ block: "nearest" });
      };
    }
    const of = found === tests ? `${count(data.attempts)} attempts` : `${count(found.length)} matches`;
    const limit = ` The page names the ${count(tests.length)} failed and longest attempts; the rest only shade their lanes.`;
    section.querySelector(".shown").textContent = `${Math.min(SHOWN, found.length)} of ${of}.${tests.length < data.attempts ? limit : ""}`;
  }

  search?.addEventListener("input", () => {
    const wanted = search.value.trim().toLowerCase();
    found = wanted ? tests.filter((test) => test.id.toLowerCase().includes(wanted)) : tests;
    timeline.matches = wanted ? new Set(found) : null;
    timeline.draw();
    fill();
  });
  fill();
}

for (const script of document.querySelectorAll(".run script")) enliven(script.closest(".run"), JSON.parse(script.textContent));
