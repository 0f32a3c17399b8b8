// Checks a file of exchanges against GitHub's published description of its REST API.
//
// A request must be whole. A reply may leave fields out, but each that it has must be GitHub's own, and of the right type.

const api = require("@octokit/openapi/generated/api.github.com.json");
const ajv = new (require("ajv"))({ strict: false, validateFormats: false });

const resolve = (it) => (it.$ref ? it.$ref.split("/").slice(1).reduce((part, key) => part[key], api) : it);

// The schema as far down as the value goes, with no key allowed that it does not name.
function closed(schema, value, isWhole) {
  const { properties, items, required, nullable, type, enum: words, anyOf, oneOf } = resolve(schema);
  if (value === null) return { not: !nullable };
  if (anyOf || oneOf) return { anyOf: (anyOf ?? oneOf).map((each) => closed(each, value, isWhole)) };
  if (Array.isArray(value)) return { type, ...(value.length && { items: value.map((each) => closed(items ?? {}, each, isWhole)) }) };
  if (typeof value !== "object") return { type, enum: words };
  const known = Object.keys(value).filter((key) => properties?.[key]);
  const inner = Object.fromEntries(known.map((key) => [key, closed(properties[key], value[key], isWhole)]));
  return { type, properties: inner, additionalProperties: false, required: isWhole ? required : [] };
}

function check(what, part, value, isWhole) {
  if (!ajv.validate(closed(resolve(part).content["application/json"].schema, value, isWhole), value)) {
    throw new Error(`${what}: ${JSON.stringify(ajv.errors)}`);
  }
}

const exchanges = require(process.argv[2]).filter(({ path }) => path !== "/graphql");
if (exchanges.length === 0) throw new Error("there is nothing to check");
for (const { method, path, query, body, status, reply } of exchanges) {
  const what = `${method} ${path}`;
  const templates = Object.keys(api.paths).filter((it) => new RegExp(`^${it.replace(/{[^}]+}/g, "[^/]+")}$`).test(path));
  const operation = templates.map((it) => api.paths[it][method.toLowerCase()]).find(Boolean);
  if (!operation) throw new Error(`${what} is no operation`);
  for (const [name, value] of new URLSearchParams(query)) {
    const parameter = operation.parameters.map(resolve).find((it) => it.in === "query" && it.name === name);
    if (!parameter || parameter.schema.enum?.includes(value) === false) throw new Error(`${what} takes no ${name}=${value}`);
  }
  if (body !== null) check(what, operation.requestBody, body, true);
  if (!operation.responses[status]) throw new Error(`${what} never answers ${status}`);
  check(`the reply to ${what}`, operation.responses[status], reply, false);
}
