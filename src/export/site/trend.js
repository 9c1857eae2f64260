/** Draws points over time. The one nearest to the pointer is chosen, however closely they lie. */
class Trend {
  static HEIGHT = 280;
  static TOP = 34;
  static BOTTOM = 256;
  /** How many pixels from a point still count as on it. */
  static REACH = 24;
  static DAY = 86400;

  constructor(box, data) {
    Object.assign(this, { data, chosen: null, drag: null, canvas: box.querySelector("canvas"), tip: box.querySelector(".tip") });
    this.points = data.points.map(([time, value, mark, text, link]) => ({ time, value, mark, text, link }));
    this.lines = this.medians();
    this.ring = Object.assign(element(box, "div"), { className: "chosen", hidden: true });
    this.band = Object.assign(element(box, "div"), { className: "band", hidden: true });
    this.labels = data.steps.map((step) => Object.assign(element(box, "a", step.text), { className: "step", href: step.link }));
    // The scale goes by the median, so that one hung build does not flatten the others.
    const highest = (points) => points.reduce((most, point) => Math.max(most, point.value ?? 0), 0);
    const usual = highest(this.lines.flat()) || Infinity;
    const top = 1.1 * highest(this.points.filter((point) => point.value <= 2 * usual));
    this.top = (data.is_share ? Math.min(1, top) : top) || 1;
    this.listen();
    keepDrawn(this.canvas, () => this.draw());
  }

  /** The running median, in one line for each stretch between two steps. */
  medians() {
    const counted = this.points.filter((point) => point.value !== null && (this.data.is_daily || point.mark === "dot" || point.mark === "cross"));
    if (this.data.is_daily) return [counted];
    const bounds = [-Infinity, ...this.data.steps.map((step) => step.time), Infinity];
    const [reach, stride] = [Math.max(10, Math.floor(counted.length / 200)), Math.ceil(counted.length / 400)];
    return bounds.slice(1).map((end, number) => {
      const own = counted.filter((point) => bounds[number] <= point.time && point.time < end);
      return own.flatMap(({ time }, at) => {
        if (at % stride && at < own.length - 1) return [];
        const around = Float64Array.from(own.slice(Math.max(0, at - reach), at + reach + 1), (point) => point.value).sort();
        return { time, value: around[(around.length - 1) >> 1] };
      });
    });
  }

  listen() {
    const canvas = this.canvas;
    canvas.onpointerdown = (event) => {
      this.drag = event.button === 0 ? event.offsetX : null;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      if (event.pointerType === "touch") return;
      if (!this.isDragging(event)) return this.choose(this.nearest(event));
      this.band.hidden = false;
      Object.assign(this.band.style, { left: `${Math.min(this.drag, event.offsetX)}px`, width: `${Math.abs(this.drag - event.offsetX)}px` });
    };
    canvas.onpointerup = (event) => {
      const point = this.nearest(event);
      if (this.isDragging(event)) this.zoomTo(this.drag, event.offsetX);
      // A finger cannot hover, so its first tap only shows the point.
      else if (event.pointerType === "touch" && point !== this.chosen) this.choose(point);
      else if (this.drag !== null) this.open(point, event);
      [this.drag, this.band.hidden] = [null, true];
    };
    canvas.onpointercancel = () => (this.drag = null);
    canvas.onpointerleave = (event) => event.pointerType === "touch" || this.choose(null);
    canvas.onblur = () => this.choose(null);
    canvas.onkeydown = (event) => {
      const [last, leap] = [this.points.length - 1, Math.ceil(this.points.length / 20)];
      const move = { ArrowLeft: -1, ArrowRight: 1, PageUp: -leap, PageDown: leap, Home: -Infinity, End: Infinity }[event.key];
      if (event.key === "Enter") this.open(this.chosen, event);
      if (!move || event.altKey || event.metaKey) return;
      const from = this.chosen ? this.points.indexOf(this.chosen) : last + 1;
      this.choose(this.points[Math.min(Math.max(from + move, 0), last)]);
      event.preventDefault();
    };
  }

  isDragging(event) {
    return this.drag !== null && Math.abs(this.drag - event.offsetX) > 8 && !this.data.is_daily;
  }

  nearest({ offsetX, offsetY }) {
    let [best, least] = [null, Trend.REACH ** 2];
    for (const point of this.points) {
      const distance = (this.x(point.time) - offsetX) ** 2 + (this.y(point.value) - offsetY) ** 2;
      if (distance <= least) [best, least] = [point, distance];
    }
    return best;
  }

  choose(point) {
    this.chosen = point;
    this.tip.hidden = this.ring.hidden = !point;
    this.canvas.style.cursor = point ? "pointer" : "";
    if (!point) return;
    const [x, y] = [this.x(point.time), this.y(point.value)];
    Object.assign(this.ring.style, { left: `${x}px`, top: `${y}px` });
    const when = Trend.iso(point.time).slice(0, this.data.is_daily ? 10 : 16).replace("T", " ");
    showTip(this.tip, [point.value === null ? when : `${this.format(point.value)} · ${when}`, point.text], x, y);
  }

  open(point, { ctrlKey, metaKey }) {
    if (point) open(this.data.link + point.link, ctrlKey || metaKey ? "_blank" : "_self");
  }

  zoomTo(one, other) {
    const timeAt = (x) => this.data.from + Math.min(1, Math.max(0, (x - this.left) / this.width)) * (this.data.to - this.data.from);
    const query = new URLSearchParams(location.search);
    query.delete("days");
    query.set("since", Trend.iso(Math.floor(timeAt(Math.min(one, other)))));
    query.set("until", Trend.iso(Math.ceil(timeAt(Math.max(one, other))) + 1));
    location.search = query;
  }

  static iso(time) {
    return new Date(1000 * time).toISOString().replace(".000", "");
  }

  format(value, step = value / 100) {
    return this.data.is_share ? `${Number((100 * value).toFixed(1))}%` : span(1e6 * value, 1e6 * step);
  }

  x(time) {
    const { from, to } = this.data;
    return this.left + (to > from ? (time - from) / (to - from) : 0.5) * this.width;
  }

  /** A point without a value lies on the axis. */
  y(value) {
    return Trend.BOTTOM - Math.min(1, (value ?? 0) / this.top) * (Trend.BOTTOM - Trend.TOP);
  }

  draw() {
    const pen = freshPen(this.canvas, Trend.HEIGHT);
    this.drawAxes(pen);
    this.drawPoints(pen);
    pen.use("ink", 0.8);
    pen.lineWidth = 1.5;
    for (const line of this.lines) {
      pen.beginPath();
      for (const { time, value } of line) pen.lineTo(this.x(time), this.y(value));
      pen.stroke();
    }
    this.drawSteps(pen);
    this.choose(this.chosen);
  }

  drawAxes(pen) {
    const rises = [...(this.data.is_share ? [] : [1e-5, 1e-4]), 1e-3, 0.01, 0.1, 1].flatMap((unit) => [unit, 2 * unit, 5 * unit]).concat(10, 20, 30, 60, 120, 300, 600, 1800, 3600);
    const rise = rises.find((rise) => rise >= this.top / 6) ?? this.top / 4;
    const values = Array.from({ length: Math.floor(this.top / rise + 1e-9) + 1 }, (_, number) => number * rise);
    this.left = 18 + Math.max(...values.map((value) => pen.measureText(this.format(value, rise)).width));
    this.width = Math.max(1, this.canvas.clientWidth - this.left - 12);
    pen.textAlign = "right";
    for (const value of values) {
      pen.use("line");
      pen.fillRect(this.left - 8, Math.round(this.y(value)), this.width + 16, 1);
      pen.use("quiet");
      pen.fillText(this.format(value, rise), this.left - 14, this.y(value));
    }
    const { from, to, is_daily } = this.data;
    const strides = [...(is_daily ? [] : [60, 300, 900, 3600, 10800, 21600, 43200]), ...[1, 2, 7, 14, 28, 56, 112].map((days) => days * Trend.DAY)];
    const stride = strides.find((stride) => stride >= ((to - from) * 70) / this.width) ?? strides.at(-1);
    pen.textAlign = "center";
    for (let time = Math.ceil(from / stride) * stride; time <= to; time += stride) {
      const date = new Date(1000 * time).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
      pen.fillRect(Math.round(this.x(time)), Trend.BOTTOM, 1, 4);
      pen.fillText(time % Trend.DAY ? Trend.iso(time).slice(11, 16) : date, Math.min(this.x(time), this.canvas.clientWidth - 20), Trend.BOTTOM + 14);
    }
  }

  drawPoints(pen) {
    const crowding = this.points.length / this.width;
    const [radius, alpha] = crowding > 4 ? [1.2, 0.3] : crowding > 0.3 ? [2, 0.55] : [3.2, 0.85];
    // Of those that fall on one pixel, one is drawn.
    const drawn = new Set();
    for (const { time, value, mark } of [...this.points].sort((a, b) => (a.mark !== "dot") - (b.mark !== "dot"))) {
      const [x, y, size] = [this.x(time), this.y(value), radius + 0.8];
      const pixel = 2 * (Math.round(x) * Trend.HEIGHT + Math.round(y)) + Number(mark === "dot");
      if (drawn.has(pixel)) continue;
      drawn.add(pixel);
      pen.use(mark === "dot" ? "call" : "trouble", mark === "dot" ? alpha : Math.min(1, 2 * alpha));
      pen.lineWidth = radius / 2;
      pen.beginPath();
      if (value > this.top) {
        for (const [dx, dy] of [[-4, 3], [4, 3], [0, -5]]) pen.lineTo(x + dx, y + dy);
        pen.globalAlpha = 1;
      } else {
        if (mark !== "cross") pen.arc(x, y, mark === "dot" ? radius : size, 0, 2 * Math.PI);
        for (const slope of mark === "cross" || mark === "stopped" ? [1, -1] : []) {
          pen.moveTo(x - size, y - slope * size);
          pen.lineTo(x + size, y + slope * size);
        }
      }
      mark === "dot" || value > this.top ? pen.fill() : pen.stroke();
    }
  }

  /** A label that would cover a later one is left out. The table below the chart has them all. */
  drawSteps(pen) {
    pen.use("queued");
    let free = Infinity;
    for (const [number, { time }] of [...this.data.steps.entries()].reverse()) {
      const label = this.labels[number];
      pen.fillRect(Math.round(this.x(time)) - 1, Trend.TOP - 12, 1.5, Trend.BOTTOM - Trend.TOP + 12);
      label.hidden = false;
      const left = Math.max(0, Math.min(this.x(time) - label.offsetWidth / 2, this.canvas.clientWidth - label.offsetWidth));
      label.style.left = `${left}px`;
      label.hidden = left + label.offsetWidth + 8 > free;
      if (!label.hidden) free = left;
    }
  }
}

for (const box of document.querySelectorAll(".trend")) new Trend(box, JSON.parse(box.querySelector("script").textContent));
