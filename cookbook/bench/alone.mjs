/** A model inside Pi's own process, which calls `ls` and then says "Done": a prompt with no Python. */

import { fauxAssistantMessage, fauxProvider } from "@earendil-works/pi-ai";

export default function (pi) {
  const faux = fauxProvider({ api: "alone", provider: "alone", models: [{ id: "default" }], tokenSize: { min: 1e6, max: 1e6 } });
  const step = ({ messages }) => {
    faux.appendResponses([step]);
    if (messages.at(-1).role === "toolResult") return fauxAssistantMessage("Done");
    const call = { type: "toolCall", id: "call_1", name: "bash", arguments: { command: "ls" } };
    return fauxAssistantMessage([call], { stopReason: "toolUse" });
  };
  faux.setResponses([step]);
  pi.registerProvider(faux.provider);
}
