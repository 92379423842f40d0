"""Search by meaning, against a real multilingual model that is served on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from support import wait_until

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LAYERS, HEADS = 12, 12
TABLES = {
    "flights": "airline TEXT, departure_airport TEXT, delay_minutes INT",
    "hotel_rooms": "beds INT, nightly_rate INT",
    "library_books": "title TEXT, author TEXT",
    "weather_readings": "temperature INT, rainfall INT",
    "football_matches": "home_team TEXT, goals INT",
    "vaccinations": "vaccine TEXT, dose INT",
    "movies": "director TEXT, box_office INT",
    "recipes": "ingredients TEXT, cooking_minutes INT",
}
QUESTIONS = {
    "哪些航班延误了": "flights",
    "昨天下雨了吗，气温多少": "weather_readings",
    "哪支足球队进球最多": "football_matches",
    "打过疫苗的有多少": "vaccinations",
    "票房最高的电影": "movies",
}


class Encoder:
    """BERT's forward pass and mean pooling, which spares the tests a deep-learning framework."""

    def __init__(self):
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self.tokenizer.no_padding()
        self.weights = load_file(hf_hub_download(MODEL, "model.safetensors"))

    def dense(self, name, x):
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def norm(self, name, x):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-12)
        return x * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]

    def attend(self, name, x):
        query, key, value = (
            self.dense(f"{name}.{part}", x).reshape(len(x), HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        return (shares / shares.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)

    def encode(self, text):
        ids = self.tokenizer.encode(text).ids
        rows = {"word": ids, "position": slice(len(ids)), "token_type": 0}
        x = sum(self.weights[f"embeddings.{kind}_embeddings.weight"][at] for kind, at in rows.items())
        x = self.norm("embeddings", x)
        for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
            attended = self.dense(f"{layer}.attention.output.dense", self.attend(f"{layer}.attention.self", x))
            x = self.norm(f"{layer}.attention.output", x + attended)
            wide = self.dense(f"{layer}.intermediate.dense", x)
            gelu = 0.5 * wide * (1 + np.tanh(0.7978846 * (wide + 0.044715 * wide**3)))
            x = self.norm(f"{layer}.output", x + self.dense(f"{layer}.output.dense", gelu))
        return x.mean(0).tolist()


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
        data = [{"index": at, "embedding": self.server.encoder.encode(text)} for at, text in enumerate(texts)]
        body = json.dumps({"data": data}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.mark.targets("postgres-odbc")
def test_a_chinese_question_finds_an_english_schema(target, start):
    target = target.fresh()
    target.run("".join(f"CREATE TABLE {name} ({columns});" for name, columns in TABLES.items()))
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.encoder = Encoder()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        by_words = start(*target.flags())
        client = start(*target.flags(embedding_url=f"http://127.0.0.1:{server.server_port}/v1", embedding_model=MODEL))
        wait_until(lambda: "warnings" not in client.call("search_schema", query="航班"), "the tables to be embedded")
        for question, table in QUESTIONS.items():
            assert by_words.call("search_schema", query=question)["tables"] == []
            assert client.call("search_schema", query=question)["tables"][0]["name"] == table
        server.shutdown()
