// Routing and polling. A view has a DOM `node`, an optional `destroy()`, and an async `refresh()`
// that returns the delay in milliseconds until the next refresh.

const RETRY_DELAY_MS = 2000;
const getById = (id) => document.getElementById(id);

let currentView;
let requestRefresh = () => {};

/** `error` is undefined after a successful refresh. */
function showRefreshResult(error) {
  const isUnauthenticated = error?.status === 401;
  const hasToken = Boolean(sessionStorage.getItem("token"));
  getById("error-banner").hidden = !error || (isUnauthenticated && !hasToken);
  patchChildren(getById("error-banner"), error?.message);
  getById("sign-in").hidden = !isUnauthenticated;
  getById("view").hidden = isUnauthenticated;
  getById("sign-out").hidden = !hasToken;
  // After an error the last values stay visible, marked as stale.
  getById("view").classList.toggle("stale", Boolean(error));
  if (!error) {
    patchChildren(getById("last-updated"), `updated ${formatDate(Date.now() / 1000).slice(11)}`);
  }
}

/** Polls while `view` is current. `previousView` stays visible until the first refresh ends. */
async function pollView(view, previousView) {
  while (currentView === view) {
    let delayMs = RETRY_DELAY_MS;
    let refreshError;
    let isRefreshRequested = false;
    requestRefresh = () => (isRefreshRequested = true);
    try {
      delayMs = await view.refresh();
    } catch (error) {
      refreshError = error;
      if (!(error instanceof RequestError)) reportError(error);
    }
    if (currentView !== view) break;
    showRefreshResult(refreshError);
    if (!view.node.isConnected) getById("view").replaceChildren(view.node);
    previousView?.destroy?.();
    previousView = undefined;
    // A hidden or unauthenticated tab stops polling until requestRefresh is called.
    const isPaused = document.hidden || refreshError?.status === 401;
    await new Promise((resolve) => {
      requestRefresh = resolve;
      if (isRefreshRequested || !isPaused) setTimeout(resolve, isRefreshRequested ? 0 : delayMs);
    });
  }
  previousView?.destroy?.();
}

function showCurrentRoute() {
  const route = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const {environment, source} = route;
  document.title = [source, environment, "fpd"].filter(Boolean).join(" · ");
  patchChildren(getById("breadcrumbs"), createLink({}, "fpd"),
                environment && createLink({environment}, environment),
                source && createLink({environment, source}, source));
  const previousView = currentView;
  currentView = new (source ? SourceView : environment ? EnvironmentView : HomeView)(route);
  requestRefresh();
  pollView(currentView, previousView);
}

getById("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", getById("token").value.trim());
  event.target.reset();
  showCurrentRoute();
};
getById("sign-out").onclick = () => {
  sessionStorage.removeItem("token");
  location.reload();
};
addEventListener("hashchange", showCurrentRoute);
document.addEventListener("visibilitychange", () => requestRefresh());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showCurrentRoute);
showCurrentRoute();
