// Shows the button that resumes recording, for as long as it is paused.
import { addStatusListener } from "./status.js";

addStatusListener((status) => (byId("pause-card").hidden = !status.is_paused));
