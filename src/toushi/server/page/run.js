// What the server says about its run. `describe_run`, in home.py, lists the fields.

export const run = JSON.parse(document.getElementById("run").textContent);
