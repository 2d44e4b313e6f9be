// Everything on the page is built from nodes, so users' text is never parsed as markup.

const POLL_MS = 2000; // as often as workers report their deliveries
const KEPT_SAMPLES = 150;

const $ = (selector) => document.querySelector(selector);
const whole = new Intl.NumberFormat("en").format;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : ms < 600e3 ? `${compact(ms / 1000)} s` : `${compact(ms / 60e3)} min`);
const counted = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

const builder = (namespace) => (tag, attributes, ...children) => {
  const node = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
};
const html = builder("http://www.w3.org/1999/xhtml");
const svg = builder("http://www.w3.org/2000/svg");
const pill = (tone, text, title = "") => html("span", { class: `pill ${tone}`, title }, text);

async function get(path) {
  // Not a relative URL, which would inherit any password in the address, and be refused.
  const response = await fetch(new URL(path, location.origin + location.pathname), { signal: AbortSignal.timeout(15e3) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Status

const samples = [];

// deliveryRate averages over a few samples, and is undefined where the count is unknown or restarted.
function deliveryRate(queue, i) {
  const [then, now] = [samples[Math.max(0, i - 2)], samples[i]];
  const rate = ((now.deliveries[queue] - then.deliveries[queue]) * 1000) / (now.at - then.at);
  return rate >= 0 ? Math.round(rate) : undefined;
}

function drawChart(id, format, least, valueAt) {
  const [left, right, top, bottom] = [46, 356, 8, 118];
  const end = samples.at(-1).at;
  const span = Math.max(30e3, end - samples[0].at);
  const lines = samples.at(-1).queues.map(({ queue }, q) => ({ queue, values: samples.map((s, i) => valueAt(s.queues[q], i)) }));
  const peak = Math.max(least, ...lines.flatMap((line) => line.values.map((value) => value ?? 0)));
  const ceiling = [1, 2, 4, 6, 8, 10].map((n) => n * 10 ** Math.floor(Math.log10(peak))).find((n) => n >= peak);
  const x = (i) => right - ((end - samples[i].at) / span) * (right - left);
  const y = (value) => bottom - (value / ceiling) * (bottom - top);

  const plot = svg("svg", { viewBox: "0 0 360 137", "aria-hidden": true },
    svg("text", { x: left, y: 132 }, `${duration(Math.round(span / 1000) * 1000)} ago`),
    svg("text", { x: right, y: 132, "text-anchor": "end" }, "now"));
  for (const level of [0, ceiling / 2, ceiling]) {
    plot.append(
      svg("line", { x1: left, x2: right, y1: y(level), y2: y(level) }),
      svg("text", { x: left - 6, y: y(level) + 3, "text-anchor": "end" }, format(level)));
  }
  const legend = html("div", { class: "legend" });
  for (const { queue, values } of lines) {
    const latest = values.at(-1);
    legend.append(html("div", { class: queue }, html("b", {}, latest === undefined ? "–" : format(latest)), html("small", {}, queue)));
    const points = values.flatMap((value, i) => (value === undefined ? [] : [[x(i), y(value)]]));
    if (points.length > 0) {
      const area = [[points[0][0], bottom], ...points, [points.at(-1)[0], bottom]];
      plot.append(svg("g", { class: queue }, svg("polygon", { points: area.join(" ") }), svg("polyline", { points: points.join(" ") })));
    }
  }
  $(`#${id} > div`).replaceChildren(legend, plot);
}

function drawHealth(s) {
  const memory = s.redis_fill ? `${Math.round(100 * s.redis_fill)}% full` : `${whole(Math.round(s.redis_used_bytes / 2 ** 20))} MiB`;
  $("#health").replaceChildren(
    s.queue_redis_up ? pill(s.workers.length ? "good" : "bad", counted(s.workers.length, "worker"), s.workers.join("\n")) : pill("bad", `Queue Redis ${s.queue_redis_full ? "full" : "down"}`, s.queue_redis_error),
    s.redis_up ? pill(s.redis_fill > 0.9 ? "warn" : "good", `Redis ${memory}`) : pill("bad", "Redis down", s.redis_error),
    ...s.standbys.map((standby) => (standby.usable ? pill("good", `Standby ${standby.address}`) : pill("warn", `Standby ${standby.address} passed over`, standby.error))),
    pill("", `${counted(s.pending_posts, "post")} pending`, "Feeds show them already. Reads merge them until they are delivered, which costs more."),
    ...s.paused_queues.map((queue) => pill("bad", `${queue} paused`)),
    ...s.queues.filter((q) => q.failing_chunks).map((q) => pill("bad", `${counted(q.failing_chunks, "job")} failing in ${q.queue}`)));
}

function authorRow(a) {
  const held = (until) => (until ? `Set by an operator until ${when(until)}` : "");
  const rate = a.rate ? `${compact(a.rate)}/s` : "unlimited";
  return html("tr", {},
    html("td", {}, html("bdi", {}, a.id)),
    ...[a.followers, a.recent_posts, a.waiting_posts].map((n) => html("td", {}, whole(n))),
    html("td", {},
      pill(a.tier === "pull" ? "info" : "", a.tier_until ? `held in ${a.tier}` : a.tier, held(a.tier_until)),
      (a.throttled || a.rate_until) && pill(a.throttled ? "warn" : "", a.throttled ? `throttled to ${rate}` : rate, held(a.rate_until))));
}

async function poll() {
  const at = performance.now();
  try {
    const status = await get("status");
    if (samples.push({ at, queues: status.queues, deliveries: status.deliveries }) > KEPT_SAMPLES) samples.shift();
    drawHealth(status);
    drawChart("lag", duration, 100, (q) => q.oldest_pending_ms);
    drawChart("deliveries", compact, 10, (q, i) => deliveryRate(q.queue, i));
    drawChart("depth", compact, 10, (q) => q.open_chunks);
    const nobody = html("tr", {}, html("td", { colspan: 5 }, html("small", {}, "Nobody has posted in the last minute.")));
    $("tbody").replaceChildren(...(status.authors.length ? status.authors.map(authorRow) : [nobody]));
    $("#trouble").textContent = "";
  } catch (error) {
    $("#trouble").textContent = `These figures are out of date: ${error.message}`;
  }
  setTimeout(poll, at + POLL_MS - performance.now());
}

// Feed

function postNodes(post) {
  const notes = [post.actor && `by ${post.actor}`, post.original && "repost", post.reply_to && `reply to ${post.reply_to}`, when(post.created_at), post.id];
  return [
    html("bdi", {}, post.author),
    html("small", {}, notes.filter(Boolean).join(" · ")),
    html("p", { dir: "auto" }, post.body),
    post.data && html("pre", {}, html("small", {}, JSON.stringify(post.data))),
    post.original && html("blockquote", {}, ...postNodes(post.original)),
  ];
}

let latestLook = 0;

async function showFeed(user, cursor = "") {
  const look = ++latestLook;
  $("#older").hidden = true;
  if (!cursor) $("ol").replaceChildren();
  const page = await get(`feed?${new URLSearchParams({ user, cursor })}`).catch((error) => ({ error }));
  if (look !== latestLook) return;
  if (page.error) return $("#reader").replaceChildren(page.error.message);
  $("ol").append(...page.items.map((post) => html("li", {}, ...postNodes(post))));
  const { id, active, following } = page.user;
  const empty = $("li") ? "" : " Their feed is empty.";
  $("#reader").replaceChildren(html("bdi", {}, id), ` is ${active ? "active" : "inactive"} and follows ${counted(following, "author")}.${empty}`);
  $("#older").hidden = !page.next_cursor;
  $("#older").onclick = () => showFeed(user, page.next_cursor);
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  showFeed($("input").value);
};
poll();
