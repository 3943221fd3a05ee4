"""The reference for `webhooks`: it checks the signature and parses the body, but stores nothing."""

import hashlib
import hmac
import json
import sys

import uvicorn
from fastapi import FastAPI, Request, Response

app = FastAPI()


@app.post("/webhook")
async def webhook(request: Request):
    body = await request.body()
    expected = "sha256=" + hmac.new(app.state.secret.encode(), body, hashlib.sha256).hexdigest()
    if not hmac.compare_digest(expected, request.headers["x-hub-signature-256"]):
        return Response(status_code=401)
    json.loads(body)
    return Response(status_code=202)


if __name__ == "__main__":
    port, app.state.secret = sys.argv[1:]
    uvicorn.run(app, port=int(port), log_level="error", access_log=False)
