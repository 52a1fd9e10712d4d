"""An OpenAI-compatible embeddings endpoint, whose model knows a few words of like meaning."""

from aiohttp import web

from tests.fakes.server import FakeServer

MEANINGS = [("car", "automobile", "汽车"), ("doctor", "physician"), ("apple", "fruit")]


class FakeEmbeddings(FakeServer):
    def __init__(self):
        self.texts, self.keys = [], set()
        self.reply = None  # a function that makes the response instead
        self.longest = 10_000
        self.padding = 0

    def routes(self):
        return [web.post("/v1/embeddings", self._serve)]

    async def _serve(self, request):
        texts = (await request.json())["input"]
        self.keys.add(request.headers["Authorization"])
        if self.reply:
            return self.reply()
        if not all(0 < len(text) <= self.longest for text in texts):
            return web.json_response({"error": {"message": "bad input"}}, status=400)
        self.texts += texts
        data = [{"index": n, "embedding": self._vector(text)} for n, text in enumerate(texts)]
        return web.json_response({"data": data[::-1]})

    def _vector(self, text):
        return [float(any(word in text for word in alike)) for alike in MEANINGS] + [0.1] + [0] * self.padding
