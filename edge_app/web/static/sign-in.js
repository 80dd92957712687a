import { $, postJson } from "./ui.js";

$("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await postJson("/sign-in", $("input").value);
    location.reload();
  } catch (error) {
    Object.assign($(".notice"), { textContent: error.message, hidden: false });
  }
});
