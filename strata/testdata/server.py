"""A small server with the command line, replies and log of Strata's, for tests of the launch."""
import argparse
import json
import os
import random
import signal
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import frontend  # importing a neighbour is what makes Python write bytecode

parser = argparse.ArgumentParser()
parser.add_argument("--engine", choices=["strata"], required=True)
parser.add_argument("--config", required=True)
parser.add_argument("--host", default="127.0.0.1")
parser.add_argument("--port", type=int, required=True)
options = parser.parse_args()
with open(options.config) as f:
    config = json.load(f)
flags = dict(zip(config["args"], config["args"][1:]))
context = int(flags["--max-context"])

needed = [config["exe"], os.path.join(config["tokenizer"], "vocab.json"), *config["lib_dirs"]]
needed += [os.path.join(config["cwd"], flags[name]) for name in ("--pack", "--native", "--ple-gguf", "--expert-profile", "--mtp")]
for path in needed:
    os.stat(path)
shared = os.path.exists(os.path.splitext(options.config)[0] + ".shared-settings.json")
print("prefix:", sys.prefix)
print("config:", json.dumps(config))
print("environment:", json.dumps(dict(os.environ)))
with open("stray.txt", "w") as f:
    f.write("a server may write where it runs")

log = open(config["log"], "a", buffering=1)
skipped = "STRATA_NO_LARGEPAGES" in {**os.environ, **config["env"]}
log.write(f"""strata generate: profile p.bin: 24576 ranked pairs, built for 24576 slots
strata generate: expert arena: cudaHostRegister PORTABLE ok; {"large pages skipped (STRATA_NO_LARGEPAGES); using 4 KB pages" if skipped else "hugetlb 2 MB pages"}
strata generate: session is up (engine 0.1.39)
strata generate: token graph hit path: 24576 resident experts, decided on the device
strata verify: window up to 6 tokens, 74.7 MiB of device buffers (100% VRAM resident: zero-doorbell graph)
""")


class Handler(BaseHTTPRequestHandler):
    def start(self, status):
        self.send_response(status)
        self.end_headers()

    def do_GET(self):
        body = {
            "/health": {"status": "ok", "service": "strata", "loaded": True, "max_context": context},
            "/settings": {"shared": shared, "defaults": {}},
        }.get(self.path)
        self.start(200 if body else 404)
        self.wfile.write(json.dumps(body).encode())

    def event(self, delta, finish=None, **rest):
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **rest}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if config.get("api_key") and self.headers["Authorization"] != "Bearer " + config["api_key"]:
            return self.start(401)
        prompt, output = frontend.count(request["messages"][0]["content"], 128), request["max_tokens"]
        self.start(200)
        self.event({"role": "assistant", "content": ""})
        self.wfile.write(b": keep-alive\n\n")
        began = None
        for _ in range(output):
            self.event({"content": " " + random.choice(frontend.WORDS)})
            began = began or time.monotonic()
            time.sleep(0.004)
        ms = (time.monotonic() - began) * 1000
        self.event({}, "length", usage={"prompt_tokens": prompt, "completion_tokens": output, "prompt_tokens_details": {"cached_tokens": 0}},
                   timings={"predicted_ms": ms})
        self.wfile.write(b"data: [DONE]\n\n")
        time.sleep(0.05)  # the summary comes after the reply, and here it alone has the drafts
        log.write(f"strata serve: prompt {prompt} tokens = 0 reused + {prompt} read in 1 ms (1.0 tok/s), {output} generated in {ms:.0f} ms (1.0 tok/s), drafts accepted {output // 2} of {output}, 1 checkpoints\n")


signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
HTTPServer((options.host, options.port), Handler).serve_forever()
