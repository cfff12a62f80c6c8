// Text formatting of values.

const MAX_LIST_ITEMS = 6;

const formatIdentifier = (name) => name.replaceAll("_", " ");
const formatCount = (count) => count.toLocaleString("en-US");
const formatIdeal = (ideal) => `${ideal.name} v${ideal.version}`;
// The Swedish locale gives ISO 8601 dates in the local time zone.
const formatDate = (seconds) => new Date(seconds * 1000).toLocaleString("sv-SE");

function formatAge(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [unitSeconds, unit] = units.find(([length]) => seconds >= 2 * length) ?? [];
  return unitSeconds ? `${Math.floor(seconds / unitSeconds)} ${unit} ago` : "now";
}

/** An infinite bound is null, as in the API's JSON. */
function formatRange(lower = null, upper = null) {
  if (lower === null) return upper === null ? "" : `up to ${formatNumber(upper)}`;
  if (upper === null) return `from ${formatNumber(lower)}`;
  return `${formatNumber(lower)} to ${formatNumber(upper)}`;
}

function formatTruncatedList(items) {
  const omittedCount = items.length - MAX_LIST_ITEMS;
  const suffix = omittedCount > 0 ? ` and ${omittedCount} more` : "";
  return items.slice(0, MAX_LIST_ITEMS).join(", ") + suffix;
}
