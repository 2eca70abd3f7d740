"use strict";
const form = document.getElementById("controls"), table = document.querySelector(".overview table");
const heads = [...table.tHead.rows[0].cells], body = table.tBodies[0], rows = [...body.rows];
const names = heads.map(head => head.textContent), words = new Intl.Collator("en", {numeric: true}).compare;
const shown = document.createElement("output"), filters = [];

function menu(name, first, values) {
  const label = document.createElement("label"), select = document.createElement("select");
  select.name = name;
  select.add(new Option(first, ""));
  for (const value of values) select.add(new Option(value, value));
  label.append(name, select);
  form.append(label);
  return select;
}

names.forEach((name, i) => {
  const values = new Set(rows.map(row => row.cells[i].dataset.filter).filter(Boolean));
  if (values.size) filters.push([i, menu(name, "all", [...values].sort(words))]);
});
const sort = menu("Sort by", "as published", names);
let turned = false;

function show() {
  const i = names.indexOf(sort.value), sign = turned ? -1 : 1, order = [...rows];
  const numeric = i >= 0 && rows.some(row => row.cells[i].dataset.order);
  // Lines without the figure come last, either way.
  if (i >= 0) order.sort((a, b) => {
    const x = a.cells[i].dataset, y = b.cells[i].dataset;
    return numeric ? !x.order - !y.order || sign * (x.order - y.order) || 0 : sign * words(x.filter ?? "", y.filter ?? "");
  });
  const kept = order.filter(row => filters.every(([k, select]) => !select.value || row.cells[k].dataset.filter === select.value));
  body.replaceChildren();
  for (const row of kept) body.append(row);
  heads.forEach((head, k) => head.dataset.sorted = k !== i ? "" : turned ? "turned" : "first");
  shown.textContent = `${kept.length} of ${rows.length} shown`;
}

heads.forEach((head, i) => {
  const button = document.createElement("button");
  button.textContent = names[i];
  button.onclick = () => { turned = sort.value === names[i] && !turned; sort.value = names[i]; show(); };
  head.replaceChildren(button);
});
form.onchange = event => { if (event.target === sort) turned = false; show(); };
form.append(shown);
form.hidden = false;
show();
