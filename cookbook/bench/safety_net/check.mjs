// Reads {api, cwd, commands, rounds} and prints each command's verdict and times in seconds.
// checkCommand only classifies: nothing is executed.
import { readFileSync } from "node:fs";

const { api, cwd, commands, rounds } = JSON.parse(readFileSync(0, "utf8"));
const { checkCommand } = await import(api);

const results = commands.map((command) => ({ kind: checkCommand({ command, cwd }).kind, times: [] }));
for (let round = 0; round < rounds; round++) {
  commands.forEach((command, i) => {
    const started = performance.now();
    checkCommand({ command, cwd });
    results[i].times.push((performance.now() - started) / 1000);
  });
}
console.log(JSON.stringify(results));
