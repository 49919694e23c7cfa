// The list of all series, by the filter in the address.

{
  const form = /** @type {HTMLFormElement} */ (document.querySelector("#filter"));
  const fields = /** @type {HTMLInputElement[]} */ ([...form.elements]);

  const go = followAddress(async () => {
    for (const it of fields) if (it.value !== parameter(it.name)) it.value = parameter(it.name);
    const scopes = scopesNamed(["suite", "branch", "testbed"].map(parameter));
    const [matches, state] = [matcher(parameter("q")), parameter("state")];
    /** @type {Trend[]} */
    let found = [];
    // The first scopes show while a store with hundreds of branches still loads.
    for (const [number, scope] of scopes.entries()) {
      /** @type {Trend[]} */
      const trends = await load(scope, "trends");
      const named = trends.filter((it) => matches(`${scope.suite} ${it.name}`));
      found = found.concat(
        named.filter((it) => !state || (state === "alert" ? it.alert : it.silent)),
      );
      if (number === 0) show(found);
    }
    show(found);
  });

  /** @param {Trend[]} found */
  const show = (found) => {
    const alertsFirst = found.toSorted((a, b) => Number(b.alert) - Number(a.alert));
    showRows(alertsFirst, (it) => it.html);
  };

  form.oninput = () =>
    go(
      fields.map((it) => [it.name, it.value]),
      false,
    );
  form.onsubmit = (event) => event.preventDefault();
}
