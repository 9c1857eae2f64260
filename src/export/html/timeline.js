/** Draws active and queued tests over time, and below that a lane for each worker. */
class Timeline {
  static GRAPH = 130;
  static AXIS = 22;

  constructor(section, data, tests) {
    Object.assign(this, { data, tests, from: 0, to: data.duration, matches: null, chosen: null, drag: null });
    this.canvas = section.querySelector("canvas");
    this.tip = section.querySelector(".tip");
    this.range = section.querySelector(".range");
    this.arrangeRows();
    this.listen(section);
  }

  /** A worker gets more than one row only if its tests overlap. */
  arrangeRows() {
    const lanes = this.data.workers.map((name, number) => ({ name, number, rows: [[]] }));
    for (const test of [...this.tests].sort((a, b) => a.start - b.start || a.length - b.length)) {
      const rows = lanes[test.worker].rows;
      const free = rows.find((row) => !row.length || row.at(-1).start + row.at(-1).length <= test.start + 2);
      free ? free.push(test) : rows.push([test]);
    }
    lanes.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    this.rows = lanes.flatMap((lane) => lane.rows.map((tests, at) => ({ tests, lane: at ? null : lane })));
    this.rowHeight = Math.max(2, Math.min(28, Math.floor(480 / this.rows.length)));
  }

  listen(section) {
    const canvas = this.canvas;
    canvas.onpointerdown = (event) => {
      this.drag = [event.offsetX, event.offsetX];
      canvas.setPointerCapture(event.pointerId);
      this.hover(event);
    };
    canvas.onpointermove = (event) => {
      if (!this.drag) return this.hover(event);
      if (event.pointerType === "touch") {
        this.pan((this.drag[0] - event.offsetX) / this.width);
        this.drag[0] = event.offsetX;
      }
      this.drag[1] = event.offsetX;
      this.draw();
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      const [left, right] = (this.drag ?? [0, 0]).sort((a, b) => a - b);
      this.drag = null;
      right - left > 6 && event.type === "pointerup" ? this.show(this.timeAt(left), this.timeAt(right)) : this.draw();
    };
    canvas.onkeydown = (event) => {
      const pan = { ArrowLeft: -0.2, ArrowRight: 0.2, Home: -1e12, End: 1e12 }[event.key];
      const zoom = { "+": 0.5, "=": 0.5, "-": 2, 0: Infinity }[event.key];
      if (!(pan ?? zoom) || event.ctrlKey || event.metaKey || event.altKey) return;
      pan ? this.pan(pan) : this.zoom(zoom);
      event.preventDefault();
    };
    canvas.onpointerleave = (event) => (this.tip.hidden ||= event.pointerType === "mouse");
    canvas.ondblclick = () => this.zoom(Infinity);
    canvas.onwheel = (event) => {
      const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
      if (event.ctrlKey) this.zoom(Math.exp(event.deltaY / 200), this.timeAt(event.offsetX));
      else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(sideways / this.width);
      else return;
      event.preventDefault();
    };
    for (const button of section.querySelectorAll("[data-zoom]")) button.onclick = () => this.zoom(Number(button.dataset.zoom));
    keepDrawn(canvas, () => this.draw());
  }

  /** Dims every test but these, or with `null` none. */
  highlight(tests) {
    [this.matches, this.chosen] = [tests && new Set(tests), null];
    this.draw();
  }

  showTest(test) {
    this.chosen = test;
    const [middle, half] = [test.start + test.length / 2, Math.max(50, 1.5 * test.length)];
    this.show(middle - half, middle + half);
    this.canvas.focus({ preventScroll: true });
    this.canvas.scrollIntoView({ block: "nearest" });
    const row = this.rows.findIndex((row) => row.tests.includes(test));
    showTip(this.tip, this.describe(test), this.x(middle), this.rowTop(row + 0.5));
  }

  /** Moves by a share of what is in view. */
  pan(share) {
    const length = this.to - this.from;
    const from = Math.min(Math.max(0, this.from + share * length), this.data.duration);
    this.show(from, from + length);
  }

  zoom(factor, centre = (this.from + this.to) / 2) {
    if (factor === Infinity) return this.show(0, this.data.duration);
    this.show(centre - (centre - this.from) * factor, centre + (this.to - centre) * factor);
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, 100), this.data.duration);
    this.from = Math.min(Math.max(from, 0), this.data.duration - length);
    this.to = this.from + length;
    this.tip.hidden = true;
    this.draw();
  }

  x(time) {
    return this.left + ((time - this.from) / (this.to - this.from)) * this.width;
  }

  timeAt(x) {
    return this.from + ((x - this.left) / this.width) * (this.to - this.from);
  }

  /** The slices under one pixel as one, so that a short dip shows at any zoom. */
  slicesAt(x) {
    const { slices, duration } = this.data;
    const place = (x) => Math.min(slices.length - 1, Math.max(0, Math.floor((this.timeAt(x) / duration) * slices.length)));
    const under = slices.slice(place(x), Math.max(place(x) + 1, place(x + 1)));
    return {
      mean: under.reduce((sum, slice) => sum + slice[0], 0) / under.length / 100,
      least: Math.min(...under.map((slice) => slice[1])),
      most: Math.max(...under.map((slice) => slice[2])),
      queued: under[0][3],
    };
  }

  draw() {
    const canvas = this.canvas;
    this.height = Timeline.GRAPH + Timeline.AXIS + this.rows.length * this.rowHeight + 2;
    this.pen = freshPen(canvas, this.height);
    this.use = this.pen.use;
    this.top = Math.max(this.data.target ?? 1, ...this.data.slices.map((slice) => slice[2]));
    this.longestQueue = Math.max(1, this.data.slices[0][3]);
    this.left = 44;
    this.width = Math.max(1, canvas.clientWidth - this.left - this.pen.measureText(count(this.longestQueue)).width - 8);
    this.drawLabels();
    this.pen.beginPath();
    this.pen.rect(this.left, 0, this.width, this.height);
    this.pen.clip();
    this.drawWindows();
    this.drawGraph();
    this.drawLanes();
    if (this.drag) {
      this.use("ink", 0.15);
      this.pen.fillRect(this.drag[0], 0, this.drag[1] - this.drag[0], this.height);
    }
    const step = (this.to - this.from) / 100;
    this.range.textContent = `${span(this.from, step)} to ${span(this.to, step)}`;
  }

  y(share) {
    return Timeline.GRAPH - share * (Timeline.GRAPH - 14);
  }

  rowTop(row) {
    return Timeline.GRAPH + Timeline.AXIS + row * this.rowHeight;
  }

  drawLabels() {
    const pen = this.pen;
    this.use("queued");
    pen.fillText(count(this.longestQueue), this.left + this.width + 5, this.y(1));
    this.use("quiet");
    pen.textAlign = "right";
    pen.fillText(this.top, this.left - 6, this.y(1));
    pen.fillText(0, this.left - 6, this.y(0) - 4);
    const every = Math.ceil(12 / this.rowHeight);
    this.rows.forEach(({ lane }, row) => {
      if (lane && row % every === 0) pen.fillText(lane.name, this.left - 6, this.rowTop(row + 0.5), this.left - 8);
    });
    const least = ((this.to - this.from) / this.width) * (this.to > 120e6 ? 130 : 70);
    const steps = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((unit) => [unit, 2 * unit, 5 * unit]);
    steps.push(...[10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400].map((seconds) => seconds * 1e6));
    const step = steps.find((step) => step >= least) ?? least;
    pen.textAlign = "center";
    for (let time = Math.ceil(this.from / step) * step; time <= this.to; time += step) {
      pen.fillRect(Math.round(this.x(time)), Timeline.GRAPH, 1, 4);
      pen.fillText(span(time, step), this.x(time), Timeline.GRAPH + 12);
    }
  }

  drawWindows() {
    for (const [start, end] of this.data.windows) {
      const [left, width] = [this.x(start), this.x(end) - this.x(start)];
      this.use("underfill", 0.16);
      this.pen.fillRect(left, 0, width, this.height);
      this.use("underfill");
      this.pen.fillRect(left, 0, Math.max(1, width), 5);
    }
  }

  drawGraph() {
    const pen = this.pen;
    const queue = new Path2D();
    for (let x = this.left; x < this.left + this.width; x++) {
      const slice = this.slicesAt(x);
      const [least, mean, most] = [slice.least, slice.mean, slice.most].map((active) => this.y(active / this.top));
      this.use("call", 0.75);
      pen.fillRect(x, mean, 1, this.y(0) - mean);
      this.use("spread", 0.55);
      pen.fillRect(x, most, 1, least - most);
      queue.lineTo(x, this.y(slice.queued / this.longestQueue));
    }
    this.use("queued");
    pen.lineWidth = 2;
    pen.stroke(queue);
    this.use("ink");
    for (let x = this.left; this.data.target && x < this.left + this.width; x += 9) {
      pen.fillRect(x, this.y(this.data.target / this.top) - 1, 5, 1.5);
    }
  }

  drawLanes() {
    const pen = this.pen;
    const height = this.rowHeight - (this.rowHeight > 8 ? 3 : 1);
    this.rows.forEach(({ tests, lane }, row) => {
      const top = this.rowTop(row);
      const bins = (lane && this.data.unlisted?.[lane.number]) || "";
      const binWidth = this.x(this.data.duration / bins.length) - this.x(0);
      for (let bin = 0; bin < bins.length; bin++) {
        this.use("call", (this.matches ? 0.1 : 0.7) * (bins[bin] / 9));
        pen.fillRect(this.x(0) + bin * binWidth, top, binWidth, height);
      }
      const visible = tests.filter((test) => test.start <= this.to && test.start + test.length >= this.from);
      // Trouble and matches go on top, and are never too thin to see.
      const standsOut = (test) => (this.matches ? this.matches.has(test) : test.trouble);
      for (const test of visible) if (!standsOut(test)) this.drawTest(test, top, height, this.matches ? 0.15 : 1, 0);
      for (const test of visible) if (standsOut(test)) this.drawTest(test, top, height, 1, 2);
      if (visible.includes(this.chosen)) {
        this.use("ink");
        pen.strokeRect(this.x(this.chosen.start), top, this.x(this.chosen.end) - this.x(this.chosen.start), height);
      }
    });
  }

  drawTest(test, top, height, alpha, leastWidth) {
    const pen = this.pen;
    const left = this.x(test.start);
    const whole = this.x(test.start + test.length) - left;
    const width = Math.max(leastWidth, whole > 4 ? whole - 1 : whole);
    const scale = width / Math.max(1, test.length);
    const [setup, teardown] = whole > 4 ? [test.setup * scale, test.teardown * scale] : [0, 0];
    this.use("fixture", alpha);
    pen.fillRect(left, top, setup, height);
    pen.fillRect(left + width - teardown, top, teardown, height);
    this.use(test.trouble ? "trouble" : test.outcome === "skipped" || test.outcome === "xfailed" ? "skipped" : "call", alpha);
    pen.fillRect(left + setup, top, Math.max(leastWidth, width - setup - teardown), height);
    if (test.trouble && height >= 10) {
      // A test that is narrower than its mark needs something behind it.
      pen.fillRect(left + width / 2 - 5, top + height / 2 - 5, 10, 10);
      this.use("page", alpha);
      pen.fillText("✕", left + width / 2, top + height / 2 + 1);
    }
  }

  hover({ offsetX: x, offsetY: y }) {
    const time = this.timeAt(x);
    const row = this.rows[Math.floor((y - this.rowTop(0)) / this.rowHeight)];
    const distance = (test) => Math.max(test.start - time, time - test.start - test.length, 0);
    const test = row?.tests.reduce((best, test) => (best && distance(best) <= distance(test) ? best : test), null);
    const underfill = this.data.windows.find(([start, end]) => this.x(start) - 1 <= x && x <= this.x(end) + 1);
    let lines;
    if (test && distance(test) <= this.timeAt(2) - this.timeAt(0)) {
      lines = this.describe(test);
    } else {
      const { least, most, queued } = this.slicesAt(x);
      lines = [span(Math.max(0, time), (this.to - this.from) / 500), `${least < most ? `${least} to ${most}` : most} active, ${count(queued)} still to run`];
      if (underfill) lines.push(`Underfill for ${span(underfill[1] - underfill[0])}: ${underfill[2]}`);
    }
    showTip(this.tip, lines, x, y);
    this.tip.hidden = time < this.from || time > this.to;
  }

  describe(test) {
    const step = Math.max(1, test.length / 10);
    const lines = [
      test.id,
      `${test.outcome} on ${test.workerName} in ${span(test.length)}, from ${span(test.start, step)} to ${span(test.end, step)}`,
      `setup ${span(test.setup)}, call ${span(test.call)}, teardown ${span(test.teardown)}`,
    ];
    return test.cpu === null ? lines : [...lines, `CPU ${span(test.cpu)}, run queue ${span(test.runqueue)}, wait ${span(test.wait)}`];
  }
}
