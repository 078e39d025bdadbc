"""A small completions server over a real model, in several dialects and with faults on request."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch

from tests.slow_reference import SlowModel


class Server(ThreadingHTTPServer):
    """`dialect` is vllm, sglang, llama-cpp-python or llama.cpp. `faults` are by request number."""

    def __init__(self, name, dialect, faults):
        super().__init__(("127.0.0.1", 0), Handler)
        self.model, self.dialect, self.faults = SlowModel(name), dialect, faults
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys = [], set()
        self.active = self.most_active = self.tokens = 0
        self.counting, self.computing = threading.Lock(), threading.Lock()

    def handle_error(self, *_):
        """A client that has timed out is no longer there to answer."""

    @torch.no_grad()
    def choice(self, index, prompt, body):
        tokenizer = self.model.tokenizer
        ids = tokenizer.encode(prompt)  # with the BOS that this tokenizer adds, if any
        if len(ids) >= self.model.network.config.max_position_embeddings:
            raise OverflowError
        rows = self.model.network(torch.tensor([ids])).logits[0].log_softmax(-1)
        forced = [tokenizer.encode(t, add_special_tokens=False) for t in body.get("logit_bias", {})]
        ids.append(forced[0][0] if forced else int(rows[-1].argmax()))
        self.tokens += len(ids)
        tokens = [tokenizer.decode(token) for token in ids]
        logps = [None, *(rows[place, token].item() for place, token in enumerate(ids[1:]))]
        echo = body.get("echo") and self.dialect != "llama.cpp"
        start = 0 if echo else -1
        if echo and self.dialect == "llama-cpp-python" and ids[0] == tokenizer.bos_token_id:
            start, logps[1] = 1, None
        offsets = [len("".join(tokens[:place])) for place in range(len(ids))]
        logprobs = {
            "tokens": tokens[start:],
            "token_logprobs": logps[start:],
            "top_logprobs": [None, *({"best": row.max().item()} for row in rows)][start:],
            "text_offset": ([-1] * len(ids) if self.dialect == "sglang" else offsets)[start:],
        }
        text = (prompt if echo else "") + tokens[-1]
        choice = {"index": index, "text": text, "logprobs": logprobs, "finish_reason": "length"}
        return choice, len(ids) - 1


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.counting:
            fault = server.faults.get(len(server.requests), server.faults.get("all"))
            server.requests.append((time.monotonic(), body["prompt"]))
            server.keys.add(self.headers["Authorization"])
        if body.get("stream"):
            choice, _ = server.choice(0, body["prompt"], body)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
        elif fault == "slow":
            time.sleep(8)
        elif fault:
            self.reply(fault[0], {"error": {"message": fault[1]}})
        elif server.dialect == "llama-cpp-python" and len(body["prompt"]) > 1:
            self.reply(500, {})
        else:
            self.complete(body)

    def complete(self, body):
        server = self.server
        with server.counting:
            server.active += 1
            server.most_active = max(server.most_active, server.active)
        try:
            with server.computing:
                made = [server.choice(*each, body) for each in enumerate(body["prompt"])]
            choices, counts = zip(*reversed(made), strict=True)  # out of order
            usage = {"prompt_tokens": sum(counts), "completion_tokens": len(choices)}
            answer = 200, {"choices": choices, "usage": usage}
        except OverflowError:
            answer = 400, {"error": {"message": "This model's maximum context length is less."}}
        with server.counting:
            server.active -= 1
        self.reply(*answer)

    def reply(self, status, content):
        data = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if status == 429:
            self.send_header("Retry-After", "2")
        self.end_headers()
        self.wfile.write(data)


@contextmanager
def serving(name, dialect="vllm", faults=None):
    with Server(name, dialect, faults or {}) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
