// Builds the form and shows the evaluator's result. Text reaches the DOM only through textContent.
const data = JSON.parse(document.getElementById("model").textContent);
const form = document.getElementById("patient");
const PROMPT = "Enter what you know about the patient. Any field may be left unknown.";
const MAX_LISTED_RULES = 12, MAX_LISTED_UNKNOWNS = 4;
let pendingTimer;

function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function setText(id, text) {
  document.getElementById(id).textContent = text;
}

function setItems(id, texts) {
  document.getElementById(id).replaceChildren(...texts.map((text) => createElement("li", {}, text)));
}

function formatPercent(fraction) {
  const whole = roundHalfEven(100 * fraction), tenths = (100 * fraction).toFixed(1);
  if (fraction <= 0 || fraction >= 1 || whole % 100) return `${whole}%`;
  return { "0.0": "<0.1%", "100.0": ">99.9%" }[tenths] ?? `${tenths}%`;
}

function createControl(field, index) {
  const id = `field-${index}`;
  const editor = field.options
    ? createElement("select", { id }, ...["Unknown", ...field.options.map((option) => option.text)]
      .map((text) => createElement("option", {}, text)))
    : createElement("input", {
      id, type: field.isDate ? "date" : "text", maxLength: 100, spellcheck: false,
      inputMode: field.low !== null && field.low >= 0 ? "decimal" : "text",
      placeholder: field.range ? `Unknown (${field.range})` : "Unknown",
    });
  const error = createElement("p", { id: `error-${index}`, className: "error" });
  editor.setAttribute("aria-describedby", error.id);
  const checkbox = field.isOptional ? createElement("input", { id: `absent-${index}`, type: "checkbox" }) : null;
  checkbox?.setAttribute("aria-label", `${field.name} was not measured`);
  const checkboxes = checkbox ? [createElement("label", { className: "absent" }, checkbox, "Not measured")] : [];
  const label = createElement("label", { htmlFor: id }, field.title);
  form.append(createElement("div", { className: "field" }, label, editor, ...checkboxes, error));
  return { field, editor, checkbox, error };
}

// Returns the control's value and its text, or else the reason why it is invalid.
function readControl({ field, editor, checkbox }) {
  if (checkbox?.checked) return { value: null };
  if (field.options) return field.options[editor.selectedIndex - 1] ?? { value: null };
  const text = editor.value.trim();
  if (editor.validity.badInput) return { value: null, problem: "The date is incomplete." };
  if (!text) return { value: null };
  // A comma is a decimal mark, unless it could separate thousands.
  const digits = /^[-+]?[1-9]\d{0,2},\d{3}$/.test(text) ? "" : text.replace(",", ".").replace("−", "-");
  const isNumber = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(digits);
  const value = field.isDate ? editor.valueAsNumber / 1000 : isNumber ? Number(digits) : NaN;
  if (!Number.isFinite(value)) return { value: null, problem: `“${text}” is not a number such as 1234.5.` };
  if (field.missingCodes.includes(value) || value < (field.min ?? -Infinity) || value > (field.max ?? Infinity)) {
    return { value: null, problem: `“${text}” is not a value that a patient can have, in the study’s unit.` };
  }
  return { value, text, isUnseen: field.low === null || value < field.low || value > field.high };
}

function listEffects({ model, features }, row) {
  const design = buildDesign(model, row), measure = model.kind === "cox" ? "hazard" : "odds";
  const effects = features.map((name, feature) => ({
    name,
    isKnown: row[feature] !== null,
    logRatio: sumProducts(model.slopes[0], design.map((x, i) => (model.terms[i].feature === feature ? x : 0))),
  }));
  const items = effects
    .filter(({ isKnown }) => isKnown)
    .sort((a, b) => Math.abs(b.logRatio) - Math.abs(a.logRatio))
    .map(({ name, logRatio }) => `${name}: ${measure} × ${Number(Math.exp(logRatio).toPrecision(2))}`);
  return [`Each known value multiplies the ${measure} of the study’s average patient:`, items];
}

// Returns an introduction and a list.
function explainPrediction({ row, completions }, isAveraged) {
  const { model } = data;
  if (model.terms) return listEffects(data, row);
  if (model.kind === "score") {
    const rules = model.rules.filter((rule) => completions.every((c) => matchRule(rule, c.row)));
    const total = sumValues(rules.map((rule) => rule.points));
    const note = isAveraged ? ", before those of the unknown values" : "";
    return [`Total: ${total} point${total === 1 ? "" : "s"}${note}`, rules.map((r) => `+${r.points}  ${r.text}`)];
  }
  const rules = model.rules.filter((_, index) => completions.some((c) => c.output === model.outputs[index]));
  if (rules.length === 1) return [`${rules[0].title}:`, rules[0].conditionTexts];
  const items = rules.map((rule, index) => (index < MAX_LISTED_RULES ? `${rule.title}: ${rule.text}` : "…"));
  return [`An unknown value spreads the patient over ${rules.length} rules:`, items.slice(0, MAX_LISTED_RULES + 1)];
}

function describeEvidence({ completions, target }, { low, isAveraged }) {
  if (isAveraged) return data.averagedEvidence;
  if (Number.isNaN(low)) return "";
  if (data.model.terms) return data.classes[target].evidence;
  const [{ output }] = completions;
  return completions.every((c) => c.output === output) ? output.evidence[target] : "";
}

// Each blank field takes many predictions, so it gets a task of its own and typing is not blocked.
function scheduleUnknownWarnings(inputs, notMeasured, prediction, warnings) {
  const indices = listIndices(inputs.length).filter((index) => inputs[index] === null && !notMeasured[index]);
  const unknowns = [];
  function varyNextField() {
    if (indices.length) {
      const index = indices.shift(), range = varyUnknownField(data, inputs, notMeasured, index, prediction);
      if (range) unknowns.push({ ...range, name: data.fields[index].name });
      pendingTimer = setTimeout(varyNextField);
      return;
    }
    unknowns.sort((a, b) => a.low - a.high - (b.low - b.high));
    const texts = unknowns.slice(0, MAX_LISTED_UNKNOWNS).map(({ name, changesClass, ...range }) => {
      const low = formatPercent(range.low), high = formatPercent(range.high);
      const risks = low === high ? `would be ${low}` : `would lie between ${low} and ${high}`;
      return `${name} is unknown, and ${changesClass ? "decides the result" : "matters"}: with a value, the risk ${risks}.`;
    });
    const others = unknowns.slice(MAX_LISTED_UNKNOWNS).map(({ name }) => name).join(", ");
    if (others) texts.push(`Also unknown, and able to move the risk: ${others}.`);
    setItems("warnings", [...warnings, ...texts]);
    document.getElementById("warnings").setAttribute("aria-busy", "false");
  }
  document.getElementById("warnings").setAttribute("aria-busy", "true");
  pendingTimer = setTimeout(varyNextField);
}

function showRisk(heading, summary, warnings, estimate = {}) {
  const { risk, low, high } = estimate, hasRisk = risk !== undefined;
  for (const id of ["heading", "bar-heading"]) setText(id, heading);
  for (const id of ["risk", "bar-risk"]) setText(id, hasRisk ? formatPercent(risk) : "–");
  setText("summary", summary);
  setItems("warnings", warnings);
  document.getElementById("warnings").setAttribute("aria-busy", "false");
  Object.assign(document.getElementById("risk").dataset, { risk: risk ?? NaN, low: low ?? NaN, high: high ?? NaN });
  for (const id of ["hundred", "why"]) document.getElementById(id).hidden = !hasRisk;
}

function updateResult() {
  clearTimeout(pendingTimer);
  const entries = controls.map(readControl), inputs = entries.map(({ value }) => value);
  const notMeasured = controls.map(({ checkbox }) => Boolean(checkbox?.checked));
  const errors = [], warnings = [];
  controls.forEach(({ field, editor, error }, index) => {
    const { problem, text, isUnseen } = entries[index];
    editor.disabled = notMeasured[index];
    editor.setAttribute("aria-invalid", Boolean(problem));
    error.textContent = problem ?? "";
    if (problem) errors.push(`${field.name}: ${problem}`);
    const range = field.range && ` Nearly all of its patients had ${field.range}.`;
    if (isUnseen) warnings.push(`The model was not trained on ${field.name} = ${text}.${range}`);
  });
  const isBlank = inputs.length && inputs.every((value, index) => value === null && !notMeasured[index]);
  if (isBlank || errors.length) return showRisk("Risk", PROMPT, errors);
  const prediction = predictPatient(data, inputs, notMeasured);
  if (!prediction) return showRisk("Risk", "The model has no rule for this patient, so it gives no risk.", warnings);

  const { risk } = prediction, target = data.classes[prediction.target];
  const interval = estimateInterval(data, prediction), { low, high } = interval;
  const summary = (Number.isNaN(low) ? "" : `95% interval ${formatPercent(low)} to ${formatPercent(high)}. `)
    + `The cohort’s average is ${formatPercent(target.prior)}.\n`
    + `The model predicts ${data.classes[prediction.predicted].text}${data.decision.note}.`;
  showRisk(`Risk of ${target.text}`, summary, warnings, { risk, low, high });
  const count = roundHalfEven(100 * risk);
  const countText = { 0: "fewer than 1", 100: "more than 99" }[count] ?? `about ${count}`;
  icons.forEach((icon, index) => icon.classList.toggle("event", index < count));
  setText("caption", `Of 100 such patients, ${countText} have ${target.text}.`);
  const [introduction, reasons] = explainPrediction(prediction, interval.isAveraged);
  setText("introduction", introduction);
  setItems("reasons", reasons);
  setText("evidence", describeEvidence(prediction, interval));
  scheduleUnknownWarnings(inputs, notMeasured, prediction, warnings);
}

const controls = data.fields.map(createControl);
const icons = listIndices(100).map(() => createElement("span"));
document.getElementById("icons").append(...icons);
document.getElementById("optional-note").hidden = !data.fields.some((field) => field.isOptional);
for (const type of ["input", "change"]) form.addEventListener(type, updateResult);
form.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("clear").addEventListener("click", () => {
  form.reset();
  updateResult();
});
updateResult();
