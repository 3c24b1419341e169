// Keeps each grid's view and the open trial in the address: #suite=faq&status=failed&page=2&case=q7&in=fast&repeat=0
// A trial has a history entry of its own, after that of the view, so that Back closes it.

/** By suite id, the keys that follow it. */
function parseAddress(hash) {
  const views = new Map();
  let view = {};
  for (const [key, value] of new URLSearchParams(hash.slice(1))) {
    if (key === "suite") views.set(value, (view = {}));
    else view[key] = value;
  }
  return views;
}

/** The suite's id and the view that a link to a trial names. */
function trialOf(link) {
  const [[id, view]] = parseAddress(link.hash);
  return { link, id, view };
}

class Address {
  grids = [];
  dialog = new TrialDialog(() => this.record());
  #isFollowing = false;
  #isGoingBack = false;

  /** Writes what the page shows into the address. */
  record() {
    if (this.#isFollowing || this.#isGoingBack) return;
    const { shown } = this.dialog;
    const isOnTrialEntry = history.state?.isTrial;
    if (isOnTrialEntry && !shown) {
      this.#isGoingBack = true;
      history.back();
    } else if (isOnTrialEntry) {
      history.replaceState({ isTrial: true }, "", this.#url(shown));
    } else {
      // Browsers limit how often the address may be written.
      if (!history.state || this.#url() !== location.href) history.replaceState({ isTrial: false }, "", this.#url());
      if (shown) history.pushState({ isTrial: true }, "", this.#url(shown));
    }
  }

  #url(trial = null) {
    const pairs = this.grids.flatMap((grid) => {
      const view = Object.entries(grid.view);
      if (trial?.grid === grid) {
        view.push(["case", grid.suite.cases[trial.row].id], ["in", trial.column.label]);
        if (grid.suite.repeats > 1) view.push(["repeat", trial.repeat]);
        if (trial.list) view.push(["from", trial.list.name]);
      }
      return view.length ? [["suite", grid.suite.id], ...view] : [];
    });
    const url = new URL(location.href);
    url.hash = String(new URLSearchParams(pairs));
    return url.href;
  }

  onNavigation() {
    if (!this.#isGoingBack) return this.follow();
    // The reader closed the trial, and may have moved on since.
    this.#isGoingBack = false;
    this.record();
  }

  /** Makes the page show what the address names. */
  follow() {
    const views = parseAddress(location.hash);
    const sectionId = new URLSearchParams(location.hash.slice(1)).get("at");
    const section = sectionId && document.getElementById(sectionId);
    const isAnchor = location.hash && !views.size;
    // The browser itself restores the scrolling of an entry that has been here before.
    const isNew = !history.state;
    this.#isFollowing = true;
    this.dialog.close();
    for (const grid of this.grids) {
      grid.view = views.get(grid.suite.id) ?? {};
      if (!views.has(grid.suite.id)) continue;
      if (isNew) grid.bringIntoView();
      this.openNamed(grid, views.get(grid.suite.id));
    }
    this.#isFollowing = false;
    if (isNew && section) section.scrollIntoView();
    if (!isAnchor && !section) this.record();
  }

  /** Follows a link to a part of the page, with the filters kept in the address. False when there are none. */
  goToSection(id) {
    const filters = new URL(this.#url()).hash.slice(1);
    if (!filters) return false;
    history.pushState({ isTrial: false }, "", `#at=${id}&${filters}`);
    const section = document.getElementById(id);
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    section.scrollIntoView();
    return true;
  }

  /** Names that this report does not have are passed over. */
  openNamed(grid, view) {
    const { cases, columns, repeats } = grid.suite;
    const row = cases.findIndex(({ id }) => id === view.case);
    const column = columns.find(({ label }) => label === (view.in ?? grid.columns[0].label));
    const repeat = [...Array(repeats).keys()].find((number) => String(number) === view.repeat);
    if (row < 0 || !column) return;
    grid.openTrial(row, column, repeat, TrialList.holding(this, grid.suite.id, view));
  }

  /** Opens the trial that a link of the summary names, over the summary, where the reader is. */
  openLink(link) {
    const { id, view } = trialOf(link);
    this.openNamed(this.grids.find((grid) => grid.suite.id === id), view);
  }
}

/** A place among the links to trials in one table of the summary, such as the broken cases. */
class TrialList {
  constructor(address, name, links, at) {
    Object.assign(this, { address, name, links, at });
    this.place = `${counted(at + 1)} of ${counted(links.length)} listed`;
  }

  /** Null unless the view names a list that has its case. */
  static holding(address, suiteId, { from, case: caseId, in: label, repeat }) {
    if (!from) return null;
    const linked = Array.from(document.querySelectorAll("a.to-trial"), trialOf);
    const listed = linked.filter(({ view }) => view.from === from);
    const ofCase = listed.filter(({ id, view }) => id === suiteId && view.case === caseId);
    // The reader may have switched to another cell or repeat since.
    const entry = ofCase.find(({ view }) => view.in === label && (!repeat || view.repeat === repeat)) ?? ofCase[0];
    return entry ? new TrialList(address, from, listed.map(({ link }) => link), listed.indexOf(entry)) : null;
  }

  /** As a grid's. */
  stepFrom(_, by) {
    const link = this.links[this.at + by];
    return link ? () => this.address.openLink(link) : null;
  }
}
