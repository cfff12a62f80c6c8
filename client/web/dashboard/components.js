// DOM components shared by the views.

/** A route is the set of parameters in the URL fragment, so every view can be bookmarked. */
function createLink(route, ...children) {
  const anchor = createElement("a", ...children);
  anchor.href = `#${encodeQuery(route)}`;
  return anchor;
}

/** Sets the children of `node`. Unchanged nodes are reused, which preserves focus and selection. */
function patchChildren(node, ...children) {
  const newChildren = [...createElement("div", ...children).childNodes];
  while (node.childNodes.length > newChildren.length) node.lastChild.remove();
  newChildren.forEach((newChild, i) => {
    const oldChild = node.childNodes[i];
    if (!oldChild) {
      node.append(newChild);
    } else if (!oldChild.cloneNode().isEqualNode(newChild.cloneNode())) {
      oldChild.replaceWith(newChild);
    } else if (!oldChild.isEqualNode(newChild)) {
      patchChildren(oldChild, [...newChild.childNodes]);
    }
  });
}

/**
 * A heading may end in the CSS class of its column, as in "Steps.number". A heading that contains
 * user input must have the form [title, "number"]. Empty columns are omitted. `placeholder` is
 * shown if there are no rows.
 */
function createTable(headings, rows, ...placeholder) {
  if (rows.length === 0) return createElement("div.card.empty", ...placeholder);
  const columns =
      headings.map((heading) => (Array.isArray(heading) ? heading : heading.split(".")));
  const hasContent = columns.map((_, i) => rows.some((row) => row[i]));
  const createCell = (tag, i, content) =>
      hasContent[i] && createElement([tag, ...columns[i].slice(1)].join("."), content);
  const createRow = (tag, cells) =>
      createElement("tr", cells.map((content, i) => createCell(tag, i, content)));
  return createElement("div.card", createElement("table",
      createRow("th", columns.map(([title]) => title)), rows.map((row) => createRow("td", row))));
}

function createTiles(valueByLabel) {
  const entries = Object.entries(valueByLabel).filter(([, value]) => value);
  return createElement("div.tiles", entries.map(([label, value]) =>
      createElement("div.card", createElement("span", label), createElement("b", value))));
}

/** Links to the first and the next page of a list whose page token is `route[tokenKey]`. */
function createPager(route, tokenKey, nextPageToken) {
  return (route[tokenKey] || nextPageToken) && createElement("p.row",
      route[tokenKey] && createLink({...route, [tokenKey]: undefined}, "First page"),
      nextPageToken && createLink({...route, [tokenKey]: nextPageToken}, "Next page"));
}

/** [severity, description] of each step status. A severity is a CSS class and color variable. */
const STATUSES = {
  ok: ["good", ""],
  held_back: ["warn", "The new decision rule was rejected, so the previous one stayed in use."],
  no_similar_state: ["warn", "The history has no state near this one."],
  unexplored: ["warn", "The history never varied the action independently of the state."],
  unreachable: ["warn", "No action within the limits holds the setpoint."],
  unexpected: ["warn", "The measurements did not respond to the actions as predicted."],
  unstable: ["bad", "With this horizon the decision rule does not stabilize the model."],
  short_horizon: ["warn", "The horizon ends before any action has an effect."],
  sensor_fault: ["bad", "A measurement was missing, out of range or frozen."],
  safe_action: ["bad", "No valid decision was available, so the safe action was used."],
  local: ["warn", "The client decided locally while the server was unreachable."],
  manual: ["muted", "An operator or another controller acted."],
  handover: ["muted", "Bumpless transfer from the last applied action."],
  excluded: ["muted", "Excluded from learning."],
};

const getSeverity = (status) => STATUSES[status]?.[0] ?? "muted";
const createStatusPill = (status) =>
    createElement(`span.pill.${getSeverity(status)}`, formatIdentifier(status));

/** A session that has stopped stepping is shown as "idle", not as "ok". */
function createSessionStatus(session, source, environment, now) {
  if (session?.closed) return createStatusPill("closed");
  if (!source.status) return createStatusPill("waiting");
  const isIdle = now - source.stepped > Math.max(60, 3 * (environment.sample_time ?? 0));
  if (!isIdle) return createStatusPill(source.status);
  if (source.status === "ok") return createStatusPill("idle");
  return [createStatusPill("idle"), " ", createStatusPill(source.status)];
}
