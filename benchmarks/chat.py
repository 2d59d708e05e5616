"""SmolLM2 in toushi: against transformers, fine-tuned with LoRA, and exported to llama.cpp."""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
from common import evaluate, parser
from common import toushi as command

from toushi.cli.process import prepare_process

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["Tell me a long story about a lighthouse.", "请用中文介绍一下北京。", "What is 17 + 25?"]


def asking(prompt):
    return [{"role": "user", "content": prompt}]


def against_transformers(data, runs):
    prepare_process()  # as the command does, before torch loads
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    import toushi

    run, tokenizer = toushi.load(runs / "smol", device="cpu"), AutoTokenizer.from_pretrained(NAME)
    model = AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)

    def theirs(prompt, count):
        given = tokenizer.apply_chat_template(
            asking(prompt), add_generation_prompt=True, return_tensors="pt"
        )
        ids = model.generate(**given, max_new_tokens=count, do_sample=False)
        return ids, ids[0, given.input_ids.size(1) :].tolist()

    def ours(prompt, count):
        reply = run.reply(asking(prompt), max_new_tokens=count)
        return "".join(reply.parts), reply.written

    for prompt in PROMPTS:
        (ids, wanted), (text, written) = theirs(prompt, 40), ours(prompt, 40)
        with torch.no_grad():
            logits = model(ids).logits
            gap = (run.model(ids) - logits).abs().max() / logits.abs().max()
        print(f"logits within {gap:.1e}; the same tokens: {written == wanted}; {text!r}")
    times = {ours: [], theirs: []}
    for write in [*times] * 3:
        began, count = time.perf_counter(), len(write(PROMPTS[0], 128)[1])
        times[write].append(time.perf_counter() - began)
    print(f"{count} tokens:", *(f"{f.__name__} {min(t):.2f} s" for f, t in times.items()))


def lora(data, runs):
    train, valid, test = (data / f"instructions/{x}.jsonl" for x in ("train", "valid", "test"))
    flags = ["--init", runs / "smol", "--lora", 8, "--minutes", 10, "--overwrite"]
    training = command("train", "chat", train, "--valid", valid, *flags, "--out", runs / "tuned")
    result = evaluate(runs / "tuned", test)
    print(f"{training.seconds:.0f} s, {training.peak_gb:.2f} GB")
    print(json.dumps({"tuned": result["metrics"], **result["baselines"]}, indent=1))


def in_llama_cpp(data, runs):
    """It needs llama-server on the PATH. Its cache is kept in float32, as toushi's is."""
    run, out = runs / chosen.export, runs / f"{chosen.export}-gguf"
    records = map(json.loads, (data / "instructions/test.jsonl").read_bytes().splitlines()[:17])
    prompts = [*PROMPTS, *(f"{x['instruction']} {x['input']}".strip() for x in records)]
    found = command("predict", run, *prompts, "--max-new-tokens", 40, "--json").output
    if not out.exists():
        command("export", run, "--format", "gguf", "--out", out)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --jinja -c 1024 -ctk f32 -ctv f32 -fa off".split()
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False)
    launch, same = ["llama-server", "-m", out / "model.gguf", *flags], 0
    with subprocess.Popen(launch, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as server:
        try:
            while not is_ready(client):
                if server.poll() is not None:
                    sys.exit(f"llama-server has ended: {' '.join(map(str, launch))}")
                time.sleep(0.5)
            for prompt, line in zip(prompts, found.splitlines(), strict=True):
                body = {"messages": asking(prompt), "temperature": 0, "max_tokens": 40}
                answer = client.post("/v1/chat/completions", json=body).json()
                theirs, ours = (
                    answer["choices"][0]["message"]["content"],
                    json.loads(line)["output"],
                )
                same += theirs == ours
                if theirs != ours:
                    print(f"toushi    {ours!r}\nllama.cpp {theirs!r}")
        finally:
            server.terminate()
    print(f"{same} of {len(prompts)} greedy answers are the same")


def is_ready(client):
    try:
        return client.get("/health").is_success
    except httpx.ConnectError:
        return False


CASES = {"transformers": against_transformers, "lora": lora, "gguf": in_llama_cpp}
arguments = parser(__doc__)
arguments.add_argument("runs", type=Path, help="a folder for the runs")
arguments.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
arguments.add_argument("--export", default="tuned", help="the run in that folder to export")
chosen = arguments.parse_args()
if not (chosen.runs / "smol").exists():
    imported = command("import", NAME, "--out", chosen.runs / "smol")
    print(f"import: {imported.seconds:.0f} s, {imported.peak_gb:.2f} GB")
for case in chosen.cases:
    CASES[case](chosen.data, chosen.runs)
