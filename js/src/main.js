import { existsSync, realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { main } from "./cli.js";

export { rounds, statement } from "./account.js";
export { Agent } from "./agent.js";
export { answerJob } from "./answer.js";
export { bundleHash, claimIDs } from "./bundle.js";
export { Client } from "./client.js";
export { downloadBundle, downloadFile } from "./download.js";
export { Refusal } from "./errors.js";
export { loadEvidence, loadFolder, setAuthor } from "./folder.js";
export { formOf } from "./form.js";
export { flagWords, post, startThread } from "./forum.js";
export { proveGoal, recordDeadEnd, startSwarm, stateGoal, swarmCall } from "./swarms.js";
export { proofText, prove, redeem, register, sponsor } from "./identity.js";
export { releaseJob, saveJob, takeJob } from "./jobs.js";
export { canonical, digest, digestBytes } from "./json.js";
export { Key, verify } from "./key.js";
export { callTeam, flagIdea, joinAccount, proposeTask, requestRights, requestVouch } from "./people.js";
export { publish } from "./publish.js";
export { checkReceipt } from "./receipt.js";

const script = process.argv[1];
if (script && existsSync(script) && realpathSync(script) === realpathSync(fileURLToPath(import.meta.url))) {
  process.exitCode = await main(process.argv.slice(2));
}
