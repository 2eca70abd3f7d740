// Usage: node ajv.js AJV_DIR SCHEMA_DIR FILE...
// Compiles every schema in strict mode. Then prints, as JSON, the errors of each
// file: a .jsonl is held against the journal's schema line by line, and any other
// against the row's.
const fs = require("fs");
const path = require("path");

const [ajvDir, schemaDir, ...files] = process.argv.slice(2);
const Ajv = require(path.join(ajvDir, "dist", "2020"));

const validators = {};
for (const name of fs.readdirSync(schemaDir)) {
  const schema = JSON.parse(fs.readFileSync(path.join(schemaDir, name), "utf8"));
  validators[name] = new Ajv({ strict: true, allErrors: true }).compile(schema);
}

const errors = {};
for (const file of files) {
  const text = fs.readFileSync(file, "utf8");
  const isJournal = file.endsWith(".jsonl");
  const validate = validators[isJournal ? "journal" : "row"];
  errors[file] = (isJournal ? text.trimEnd().split("\n") : [text]).flatMap((doc) =>
    validate(JSON.parse(doc)) ? [] : validate.errors.map((e) => `${e.instancePath} ${e.message}`),
  );
}
console.log(JSON.stringify(errors));
