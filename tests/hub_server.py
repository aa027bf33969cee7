"""A stand-in for the Hugging Face Hub on a loopback port, with as much of its HTTP interface as agentzoo uses."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

import pytest
import yaml

WRITE, READ, FINE_GRAINED, BOB = "hf_alice_writes", "hf_alice_reads", "hf_alice_fine_grained", "hf_bob_writes"
TOKENS = {
    WRITE: ("alice", "write"),
    READ: ("alice", "read"),
    FINE_GRAINED: ("alice", "fineGrained"),
    BOB: ("bob", "write"),
}
ORGANISATIONS = {"alice": ["lab"], "bob": []}
LARGE = (".safetensors", ".mp4", ".zip", ".pkl")
REPO = r"([\w.-]+/[\w.-]+)"
PAGE_SIZE = 3

# The client's own way of sending a large file raises this.
uploads = pytest.mark.filterwarnings("ignore:Use 'content=<...>' to upload raw bytes:DeprecationWarning")

DROP, STALL = "drop", "stall"  # faults: close the connection, or say nothing


@dataclass
class Answer(Exception):
    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


def refusal(status, code="", **headers):
    return Answer(status, {"error": code or "refused"}, headers | ({"X-Error-Code": code} if code else {}))


@dataclass
class Repo:
    private: bool = False
    gated: bool = False
    commits: dict = field(default_factory=dict)  # the files of each, oldest first
    refs: dict = field(default_factory=dict)

    @property
    def files(self):
        return self.commits[self.refs["main"]]

    def commit(self, files):
        sha = hashlib.sha1(repr((list(self.commits), files)).encode()).hexdigest()
        self.commits[sha], self.refs["main"] = dict(files), sha
        return sha

    def resolve(self, revision):
        revision = self.refs.get(revision, revision)
        for sha in self.commits:
            if sha.startswith(revision):
                return sha
        raise refusal(404, "RevisionNotFound")


def _oid(name, content):
    if name.endswith(LARGE):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def metadata(card):
    found = re.match(r"---\n(.*?)\n---", card, re.DOTALL)
    return yaml.safe_load(found[1]) if found else {}


class Hub:
    def __init__(self, url):
        self.url = url
        self.repos, self.blobs = {}, {}
        self.requests = []  # "METHOD /path"
        self.faults = {}  # by a pattern for requests: an `Answer`, `DROP`, `STALL`, or a function to call first
        self.closing = threading.Event()

    def put(self, name, files, **options):
        """Commit exactly these files, as another uploader might."""
        return self.repos.setdefault(name, Repo(**options)).commit(files)

    def answer(self, request, query, token, body):
        if token and token not in TOKENS:
            raise refusal(401, **{"X-Error-Message": "Invalid credentials in Authorization header"})
        routes = {
            "GET /api/whoami-v2": self.whoami,
            "GET /api/models": self.search,
            "POST /api/repos/create": self.create,
            "POST /api/validate-yaml": self.validate,
            f"GET /api/models/{REPO}/auth-check/write": self.may_write,
            f"GET /api/models/{REPO}(?:/revision/(.+))?": self.info,
            f"POST /api/models/{REPO}/preupload/main": self.preupload,
            f"POST /api/models/{REPO}/commit/main": self.commit,
            f"POST /{REPO}.git/info/lfs/objects/batch": self.batch,
            r"PUT /blobs/(\w+)": self.store,
            r"GET /blobs/(\w+)": lambda call, oid: self.blobs[oid],
            f"GET /{REPO}/resolve/([^/]+)/(.+)": self.download,
        }
        for pattern, route in routes.items():
            if found := re.fullmatch(pattern, request):
                return Answer(body=route(Call(*TOKENS.get(token, (None, None)), query, body), *found.groups()))
        raise refusal(404)

    def whoami(self, call):
        if not call.user:
            raise refusal(401)
        organisations = [{"name": name} for name in ORGANISATIONS[call.user]]
        return {"name": call.user, "orgs": organisations, "auth": {"accessToken": {"role": call.role}}}

    def may_write(self, call, name):
        if not (call.owns(name) and call.role == "write"):
            raise refusal(403 if call.user else 401)
        return {}

    def readable(self, call, name):
        if name not in self.repos or (self.repos[name].private and not call.owns(name)):
            raise refusal(404 if call.user else 401, "RepoNotFound")
        return self.repos[name]

    def create(self, call):
        name = f"{call.json['organization']}/{call.json['name']}"
        self.may_write(call, name)
        if name in self.repos:
            raise Answer(409, {"url": f"{self.url}/{name}"})
        self.put(
            name,
            {".gitattributes": b""},
            private=call.json.get("visibility") == "private" or call.json.get("private", False),
        )
        return {"url": f"{self.url}/{name}"}

    def validate(self, call):
        if metadata(call.json["content"]).get("license", "mit") not in ("mit", "apache-2.0"):
            raise Answer(400, {"errors": [{"message": '"license" must be one of mit, apache-2.0'}]})
        return {}

    def describe(self, name, sha):
        files = self.repos[name].commits[sha]
        card = metadata(files.get("README.md", b"").decode())
        siblings = [
            {"rfilename": path, "size": len(content)}
            | (
                {"lfs": {"sha256": _oid(path, content), "size": len(content), "pointerSize": 130}}
                if path.endswith(LARGE)
                else {}
            )
            for path, content in files.items()
        ]
        facts = {"library_name": card.get("library_name"), "tags": card.get("tags", []), "cardData": card}
        return {"id": name, "sha": sha, "private": self.repos[name].private, "siblings": siblings, **facts}

    def info(self, call, name, revision):
        return self.describe(name, self.readable(call, name).resolve(revision or "main"))

    def search(self, call):
        visible = (name for name, repo in self.repos.items() if not repo.private or call.owns(name))
        models = [self.describe(name, self.repos[name].refs["main"]) for name in visible]
        models = [model for model in models if set(call.query.get("filter", [])) <= set(model["tags"])]
        start = int(call.query.get("cursor", [0])[0])
        following = urlencode(call.query | {"cursor": start + PAGE_SIZE}, doseq=True)
        link = {"Link": f'<{self.url}/api/models?{following}>; rel="next"'} if models[start + PAGE_SIZE :] else {}
        raise Answer(200, models[start : start + PAGE_SIZE], link)

    def download(self, call, name, revision, path):
        repo = self.readable(call, name)
        if repo.gated and not call.owns(name):  # as on the Hub, its listing is open to all
            raise refusal(403 if call.user else 401, "GatedRepo")
        if (content := repo.commits[repo.resolve(revision)].get(path)) is None:
            raise refusal(404, "EntryNotFound")
        if path.endswith(LARGE):
            self.blobs[_oid(path, content)] = content
            raise Answer(302, headers={"Location": f"{self.url}/blobs/{_oid(path, content)}"})
        return content

    def preupload(self, call, name):
        self.may_write(call, name)
        present = {path: _oid(path, content) for path, content in self.repos[name].files.items()}
        modes = {file["path"]: "lfs" if file["path"].endswith(LARGE) else "regular" for file in call.json["files"]}
        files = [
            {"path": p, "uploadMode": mode, "shouldIgnore": False, "oid": present.get(p)} for p, mode in modes.items()
        ]
        return {"files": files}

    def batch(self, call, name):
        self.may_write(call, name)
        objects = call.json["objects"]
        for blob in objects:
            if blob["oid"] not in self.blobs:
                blob["actions"] = {"upload": {"href": f"{self.url}/blobs/{blob['oid']}"}}
        return {"objects": objects}

    def store(self, call, oid):
        self.blobs[oid] = call.body
        return b""

    def commit(self, call, name):
        self.may_write(call, name)
        files = dict(self.repos[name].files)
        for line in map(json.loads, call.body.splitlines()):
            value = line["value"]
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "lfsFile":
                files[value["path"]] = self.blobs[value["oid"]]
            elif line["key"] == "deletedFile" and files.pop(value["path"], None) is None:
                raise refusal(404, "EntryNotFound")
        sha = self.put(name, files)
        return {"commitOid": sha, "commitUrl": f"{self.url}/{name}/commit/{sha}"}


@dataclass
class Call:
    user: str | None
    role: str | None
    query: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def owns(self, repo):
        return bool(self.user) and repo.split("/")[0] in (self.user, *ORGANISATIONS[self.user])


class Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        hub, url = self.server.hub, urlsplit(self.path)
        request = f"{self.command} {unquote(url.path)}"
        hub.requests.append(request)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = next((fault for pattern, fault in hub.faults.items() if re.search(pattern, request)), None)
        if answer is STALL:
            hub.closing.wait()
        if answer in (DROP, STALL):
            return
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            answer = (answer() if callable(answer) else answer) or hub.answer(request, parse_qs(url.query), token, body)
        except Answer as raised:
            answer = raised
        content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response(answer.status)
        for name, value in ({"Content-Length": len(content)} | answer.headers).items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # a client may stop reading
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = handle_request

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.hub = Hub(f"http://127.0.0.1:{server.server_port}")
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server.hub
        finally:
            server.hub.closing.set()
            server.shutdown()
            thread.join()


@pytest.fixture(name="hub")
def hub_fixture(monkeypatch):
    """An empty Hub, on which alice is logged in with a token that may write."""
    from huggingface_hub import constants

    with serving() as hub:
        # The client reads HF_ENDPOINT once, as it is imported. The variable is for child processes.
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setenv("HF_TOKEN", WRITE)
        yield hub
