// Evaluates the data that cardiorules.reporting.calculator exports, as FittedPipeline and Explainer
// do. A value is a number, a label, or null if it is missing. This file does not use the DOM.
"use strict";

const sumValues = (values) => values.reduce((total, value) => total + value, 0);
const sumProducts = (left, right) => left.reduce((total, value, i) => total + value * right[i], 0);
const clipValue = (value, low, high) => Math.min(Math.max(value, low), high);
const findMaxIndex = (values) => values.indexOf(Math.max(...values));
const listIndices = (count) => Array.from({ length: count }, (_, index) => index);
const countCutsBelow = (cutPoints, value) =>
  cutPoints.filter(([cut, isInLowerCell]) => (isInLowerCell ? value > cut : value >= cut)).length;

function roundHalfEven(value) {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 ? rounded - 1 : rounded;
}

// Preprocessing

function encodeDate(days) {
  const date = new Date(clipValue(Math.floor(days), -1e7, 1e7) * 864e5);
  return 31 * (12 * date.getUTCFullYear() + date.getUTCMonth()) + date.getUTCDate();
}

function computeEgfr(creatinine, age, isFemale) {
  if (age < 18 || ![0, 1].includes(isFemale)) return NaN;
  const ratio = creatinine / (isFemale ? 0.7 : 0.9);
  const exponent = ratio < 1 ? (isFemale ? -0.241 : -0.302) : -1.2;
  return 142 * ratio ** exponent * 0.9938 ** age * (isFemale ? 1.012 : 1);
}

// Keyed by the class names of Python's ast operators, and by the names of a formula's functions.
const FORMULA_FUNCTIONS = {
  Add: (a, b) => a + b, Sub: (a, b) => a - b, Mult: (a, b) => a * b, Div: (a, b) => a / b,
  Pow: Math.pow, USub: (a) => -a, UAdd: (a) => a, Not: (a) => !a,
  Lt: (a, b) => a < b, LtE: (a, b) => a <= b, Gt: (a, b) => a > b, GtE: (a, b) => a >= b,
  Eq: (a, b) => a === b, NotEq: (a, b) => a !== b,
  ln: Math.log, log10: Math.log10, exp: Math.exp, sqrt: Math.sqrt, abs: Math.abs,
  floor: Math.floor, round: (a) => Math.sign(a) * Math.floor(Math.abs(a) + 0.5),
  min: Math.min, max: Math.max, days: (start, end) => end - start,
  years: (start, end) => Math.floor((encodeDate(end) - encodeDate(start)) / (12 * 31)),
  egfr: computeEgfr,
};

// Returns NaN for a missing or undefined result.
function evaluateFormula([name, ...operands], slots) {
  if (name === "constant") return operands[0] ?? NaN;
  if (name === "slot") return slots[operands[0]] ?? NaN;
  if (name === "member") {
    const label = slots[operands[0]];
    return label === null ? NaN : Number(operands[1].includes(label));
  }
  const values = operands.map((operand) => evaluateFormula(operand, slots));
  if (name === "if") return Number.isNaN(values[0]) ? NaN : values[values[0] ? 1 : 2];
  if (name === "And" && values.includes(0)) return 0;
  if (name === "Or" && values.some(Boolean)) return 1;
  if (values.some(Number.isNaN)) return NaN;
  if (name === "And" || name === "Or") return Number(name === "And");
  const result = Number(FORMULA_FUNCTIONS[name](...values));
  return Number.isFinite(result) ? result : NaN;
}

const LOOKUP_FALLBACKS = { keep: (value) => value, text: String, number: Number, missing: () => null };

function runOperation(operation, slots) {
  const value = slots[operation.source];
  if (operation.kind === "formula") {
    const result = evaluateFormula(operation.expression, slots);
    if (Number.isNaN(result)) return null;
    return operation.isRounded && Math.abs(result) < 1e6 ? roundHalfEven(result * 1e10) / 1e10 : result;
  }
  if (operation.kind === "lookup") {
    const pair = operation.pairs.find(([key]) => key === value);
    return pair ? pair[1] : value === null ? null : LOOKUP_FALLBACKS[operation.fallback](value);
  }
  if (value === null) return null;
  if (operation.kind === "limits") {
    return value < (operation.low ?? -Infinity) || value > (operation.high ?? Infinity) ? null : value;
  }
  // Bins. Without a group, the cut points of every group must give the same bin.
  const group = slots[operation.group] ?? null;
  const bins = operation.cutPoints
    .filter(([name]) => group === null || name === null || name === group)
    .map(([, cutPoints]) => countCutsBelow(cutPoints, value));
  return new Set(bins).size === 1 ? operation.labels[bins[0]] : null;
}

// Each operation appends one slot to those of the `inputs`.
function transformInputs({ operations, outputs }, inputs) {
  const slots = [...inputs];
  for (const operation of operations) slots.push(runOperation(operation, slots));
  return outputs.map((slot) => slots[slot]);
}

// Models

function matchCondition(condition, value) {
  if (value === null) return condition.orMissing;
  if (condition.values) return condition.values.includes(value);
  const low = condition.low ?? -Infinity, high = condition.high ?? Infinity;
  return (condition.lowIncluded ? value >= low : value > low)
    && (condition.highIncluded ? value <= high : value < high);
}

const matchRule = (rule, row) => rule.conditions.every((c) => matchCondition(c, row[c.feature]));

function computeTerm({ feature, label, mean, knots, divisor }, row) {
  if (row[feature] === null) return 0;
  if (label !== null) return Number(row[feature] === label) - mean;
  const value = clipValue(row[feature] / divisor, -1e60, 1e60);
  if (!knots.length) return value - mean;
  const [own, penultimate, last] = knots;
  const computeCube = (knot) => Math.max(Math.min(value, last) - knot, 0) ** 3;
  const tail = 3 * (last - own) * (penultimate - own) * Math.max(value - last, 0);
  const curve = computeCube(own) - (computeCube(penultimate) * (last - own)) / (last - penultimate);
  return (curve + tail) / (last - own) ** 2 - mean;
}

const buildDesign = (model, row) => model.terms.map((term) => computeTerm(term, row));

function computeIncidence(model, design) {
  const ratios = model.slopes.map((slopes) => Math.exp(clipValue(sumProducts(slopes, design), -50, 50)));
  let incidence = 0, eventFree = 1;
  for (const hazards of model.hazards) {
    const total = sumProducts(hazards, ratios) + 1e-300, exits = -eventFree * Math.expm1(-total);
    incidence += exits * ((hazards[0] * ratios[0]) / total);
    eventFree -= exits;
  }
  return clipValue(incidence, 1e-6, 1 - 1e-6);
}

// Returns the model's own output for `row`; undefined if no leaf of a tree applies.
function runModel(model, row) {
  if (model.kind === "tree") return model.outputs[model.rules.findIndex((rule) => matchRule(rule, row))];
  if (model.kind === "score") {
    return model.outputs[sumValues(model.rules.map((rule) => rule.points * matchRule(rule, row)))];
  }
  const design = buildDesign(model, row);
  const risk = model.kind === "cox"
    ? computeIncidence(model, design)
    : 1 / (1 + Math.exp(-model.intercept - sumProducts(model.slopes[0], design)));
  const probabilities = model.otherShares.map((share, i) => (i === model.event ? risk : share * (1 - risk)));
  return { probabilities, predicted: findMaxIndex(probabilities) };
}

function rescaleProbabilities(calibration, probabilities) {
  if (!calibration) return probabilities;
  if (calibration.changesRisks) {
    const scores = probabilities.map(
      (p, i) => calibration.slope * Math.log(Math.max(p, 1e-6)) + calibration.intercepts[i]);
    const exponentials = scores.map((score) => Math.exp(score - Math.max(...scores)));
    probabilities = exponentials.map((value) => value / sumValues(exponentials));
  }
  const { floor } = calibration;
  if (probabilities.every((p) => p >= floor)) return probabilities;
  const deficit = sumValues(probabilities.map((p) => Math.max(floor - p, 0)));
  const surplus = probabilities.map((p) => Math.max(p - floor, 0));
  return probabilities.map((p, i) => Math.max(p, floor) - (deficit * surplus[i]) / sumValues(surplus));
}

// Unknown values

function computeMemberships({ weights, attributes }, row, unknownAttributes) {
  let memberships = weights;
  for (const cells of attributes) {
    const value = row[cells.feature];
    const cell = cells.cutPoints && value !== null
      ? countCutsBelow(cells.cutPoints, value) : cells.values.indexOf(value);
    const likelihoods = cells.probabilities.map((probabilities) => probabilities[cell]);
    if (unknownAttributes.includes(cells) || !likelihoods.every(Boolean)) continue;
    const total = sumProducts(memberships, likelihoods);
    memberships = memberships.map((membership, i) => (membership * likelihoods[i]) / total);
  }
  return memberships;
}

const sampleQuantileCache = [];
let sampleState = 1;

// Returns column `index` of a fixed Latin hypercube: the ranks of a MINSTD sequence.
function getSampleQuantiles(index, size) {
  while (sampleQuantileCache.length <= index) {
    const keys = listIndices(size).map(() => (sampleState = (sampleState * 48271) % 2147483647));
    const sortedKeys = [...keys].sort((a, b) => a - b);
    sampleQuantileCache.push(keys.map((key) => (sortedKeys.indexOf(key) + 0.5) / size));
  }
  return sampleQuantileCache[index];
}

// Returns weighted copies of `row`, in which each unknown value is replaced by a possible one.
function listCompletions(distribution, row, notMeasured) {
  const unknown = distribution.attributes.filter((cells) => row[cells.feature] === null
    && cells.possibleCells.length && !cells.notMeasuredInputs.some((index) => notMeasured[index]));
  if (!unknown.length) return [{ row, weight: 1 }];
  const memberships = computeMemberships(distribution, row, unknown);
  const count = unknown.reduce((product, cells) => product * cells.possibleCells.length, 1);
  if (count <= distribution.maxCombinations) {
    return listIndices(count).map((position) => {
      const copy = [...row], weights = [...memberships];
      for (const { feature, values, possibleCells, probabilities } of unknown) {
        const cell = possibleCells[position % possibleCells.length];
        position = Math.floor(position / possibleCells.length);
        copy[feature] = values[cell];
        probabilities.forEach((byCell, component) => (weights[component] *= byCell[cell]));
      }
      return { row: copy, weight: sumValues(weights) };
    });
  }
  const size = distribution.sampleSize;
  return memberships.flatMap((weight, component) => listIndices(size).map((sample) => {
    const copy = [...row];
    unknown.forEach(({ feature, values, possibleCells, probabilities }, index) => {
      const quantile = getSampleQuantiles(index, size)[sample];
      let bound = 0;
      const cell = possibleCells.find((other) => quantile < (bound += probabilities[component][other]));
      copy[feature] = values[cell ?? possibleCells[possibleCells.length - 1]];
    });
    return { row: copy, weight };
  }));
}

// Prediction

function decideClass({ event, threshold, costs }, probabilities, modelClass) {
  if (threshold !== null && event !== null) {
    if (probabilities[event] >= threshold - 1e-12) return event;
    return findMaxIndex(probabilities.map((p, index) => (index === event ? -1 : p)));
  }
  if (!costs) return modelClass;
  return findMaxIndex(costs.map((_, j) => -sumProducts(probabilities, costs.map((row) => row[j]))));
}

// `inputs` and `notMeasured` have one item for each field. Returns null for an unclassified patient.
function predictPatient(data, inputs, notMeasured) {
  const { model } = data, row = transformInputs(data.transform, inputs);
  if (model.hasRuleFilter && (runModel(model, row)?.isFiltered ?? true)) return null;
  const completions = listCompletions(data.distribution, row, notMeasured).filter((completion) => {
    const output = (completion.output = runModel(model, completion.row));
    completion.risks = output && rescaleProbabilities(data.calibration, output.shrunk ?? output.probabilities);
    return output;
  });
  if (!completions.length) return null;
  const totalWeight = sumValues(completions.map(({ weight }) => weight));
  const averageByClass = (getValue) => data.classes.map((_, index) =>
    sumValues(completions.map((c) => c.weight * getValue(c, index))) / totalWeight);
  const probabilities = averageByClass((c, index) => c.output.probabilities[index]);
  const votes = model.averagesProbabilities && completions.length > 1
    ? probabilities : averageByClass((c, index) => c.output.predicted === index);
  const predicted = decideClass(data.decision, probabilities, findMaxIndex(votes));
  const target = data.decision.event ?? predicted;
  const risks = rescaleProbabilities(data.recalibration, averageByClass((c, index) => c.risks[index]));
  return { row, completions, predicted, target, risks, risk: risks[target] };
}

// Intervals

const Z_95 = 1.959963984540054;

function computeWilsonLimits(proportion, size) {
  const shrinkage = (Z_95 * Z_95) / size, centre = (proportion + shrinkage / 2) / (1 + shrinkage);
  const halfWidth = Math.sqrt(shrinkage * (proportion * (1 - proportion) + shrinkage / 4)) / (1 + shrinkage);
  return [clipValue(centre - halfWidth, 0, proportion), clipValue(centre + halfWidth, proportion, 1)];
}

function estimateCountLimits(data, risk, rowCounts, target) {
  const counts = rowCounts.map((count) => count / data.interval.rowsPerTrial), total = sumValues(counts);
  const correction = data.recalibration ?? data.calibration;
  if (!correction?.changesIntervals) return computeWilsonLimits(counts[target] / total, total);
  const otherCounts = counts.map((count, index) => (index === target ? 0 : count + 0.5));
  const otherWeight = sumProducts(correction.classWeights, otherCounts) / sumValues(otherCounts);
  const ratio = correction.classWeights[target] / otherWeight;
  return computeWilsonLimits(risk / (risk + ratio * (1 - risk)), correction.efficiency * total)
    .map((bound) => (ratio * bound) / (ratio * bound + 1 - bound));
}

// Interpolates `column` of the ascending `points` at `x`, which is their first column.
function interpolateColumn(points, column, x) {
  const index = points.findIndex((point) => point[0] > x);
  if (index <= 0) return points[index ? points.length - 1 : 0][column];
  const before = points[index - 1], after = points[index];
  return before[column] + ((after[column] - before[column]) * (x - before[0])) / (after[0] - before[0]);
}

function estimateLimits(data, risk, counts, target) {
  const { testGroups, refitRanges } = data.interval;
  if (!counts && !testGroups.length) return [NaN, NaN];
  let [low, high] = counts
    ? estimateCountLimits(data, risk, counts, target)
    : testGroups[findMaxIndex(testGroups.map(([predicted]) => -Math.abs(predicted - risk)))].slice(1);
  if (refitRanges.length) {
    low = Math.min(low, interpolateColumn(refitRanges, 1, risk));
    high = Math.max(high, interpolateColumn(refitRanges, 2, risk));
  }
  return [Math.min(low, risk), Math.max(high, risk)];
}

function estimateCoxLimits(model, row) {
  const design = buildDesign(model, row), risk = computeIncidence(model, design);
  const variance = sumProducts(design, model.covariance.map((line) => sumProducts(line, design)));
  const error = Math.sqrt(Math.abs(variance + 1 / Math.max(model.eventCount, 1)));
  const factor = Math.exp(Math.min(Z_95 * error, 50));
  return [1 - (1 - risk) ** (1 / factor), 1 - (1 - risk) ** factor];
}

// Returns the 95% interval of a `predictPatient` result. That of an averaged risk covers the
// intervals of the central 95% of the completions.
function estimateInterval(data, { row, completions, target, risk }) {
  const sorted = completions
    .map((c) => ({ ...c, risk: rescaleProbabilities(data.recalibration, c.risks)[target] }))
    .sort((a, b) => a.risk - b.risk);
  const isAveraged = sorted[0].risk !== sorted[sorted.length - 1].risk;
  let limits;
  if (isAveraged) {
    const totalWeight = sumValues(sorted.map(({ weight }) => weight));
    const [first, last] = [0.025, 0.975].map((quantile) => {
      let cumulativeWeight = 0;
      return sorted.findIndex(({ weight }) => (cumulativeWeight += weight) / totalWeight >= quantile);
    });
    limits = listIndices(5)
      .map((step) => sorted[roundHalfEven(first + (step * (last - first)) / 4)])
      .flatMap((c) => [c.risk, ...estimateLimits(data, c.risk, c.output.counts, target)]);
  } else if (data.model.kind === "cox") {
    limits = estimateCoxLimits(data.model, row);
  } else {
    const outputs = data.model.kind === "tree"
      ? [...new Set(completions.map(({ output }) => output))] : [runModel(data.model, row)];
    const counts = outputs[0].counts?.map((_, index) => sumValues(outputs.map((o) => o.counts[index])));
    limits = estimateLimits(data, risk, counts, target);
  }
  limits = limits.filter(Number.isFinite);
  if (!limits.length) return { low: NaN, high: NaN, isAveraged };
  return { low: Math.min(risk, ...limits), high: Math.max(risk, ...limits), isAveraged };
}

// Returns the range of risks over the candidate values of the blank field at `index`, or null if
// none of them moves the risk.
function varyUnknownField(data, inputs, notMeasured, index, { target, risk }) {
  const risks = [], classes = new Set();
  for (const value of data.fields[index].candidates) {
    const prediction = predictPatient(data, inputs.map((old, i) => (i === index ? value : old)), notMeasured);
    if (!prediction) continue;
    risks.push(prediction.risks[target]);
    classes.add(prediction.predicted);
  }
  if (risks.every((other) => Math.abs(other - risk) < data.minRiskChange)) return null;
  return { low: Math.min(...risks), high: Math.max(...risks), changesClass: classes.size > 1 };
}
