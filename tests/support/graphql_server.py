"""A local server that executes a service's published schema, so that a wrong field fails."""

import json
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import graphql

from tasks.core import times


@cache
def schema_at(path):
    return graphql.build_schema(path.read_text(), assume_valid=True, no_location=True)


def now():
    return times.now().isoformat().replace("+00:00", "Z")


def is_connection(kind):
    return graphql.get_named_type(kind).name.endswith("Connection")


class Service:
    """`troubles` has, for each coming request, None or the name of a method that answers it."""

    def __init__(self, schema):
        self.schema, self.requests, self.troubles = schema, [], []
        self.closing = threading.Event()

    def answer(self, headers, request):
        self.requests.append(request)
        if self.troubles and (trouble := self.troubles.pop(0)):
            return getattr(self, trouble)()
        if headers["Authorization"] != self.authorization:
            return self.bad_token()
        document = graphql.parse(request["query"])
        [operation] = document.definitions
        assert operation.operation == graphql.OperationType.QUERY  # Fairway only reads.
        errors = graphql.validate(self.schema, document) or self.refusals(operation)
        if errors:
            return 400, {}, {"errors": [{"message": str(one)} for one in errors]}
        result = graphql.execute_sync(
            self.schema,
            document,
            self.root,
            variable_values=request["variables"],
            field_resolver=self._resolve,
        )
        reply = result.formatted
        for error, shown in zip(result.errors or [], reply.get("errors", []), strict=True):
            shown["type"] = error.extensions.get("type")
        return 200, {}, reply

    def weigh(self, selections, kind, weight):
        """Sums `weight(field's type, its page size or None, the weight of what is in it)`."""
        total = 0
        for one in selections.selections if selections else ():
            if isinstance(one, graphql.InlineFragmentNode):
                inner = self.schema.type_map[one.type_condition.name.value]
                total += self.weigh(one.selection_set, inner, weight)
            elif one.name.value not in ("__typename", "pageInfo"):
                field = kind.fields[one.name.value]
                size = next(
                    (int(a.value.value) for a in one.arguments or () if a.name.value == "first"),
                    None,
                )
                inner = graphql.get_named_type(field.type)
                total += weight(inner, size, self.weigh(one.selection_set, inner, weight))
        return total

    def hang(self):
        self.closing.wait()
        return 200, {}, {}

    def server_error(self):
        return 500, {}, "<html>Something went wrong</html>"

    def half_an_answer(self):
        return 200, {}, {"data": {}, "errors": [{"message": f"Broken, for {self.authorization}"}]}

    def another_shape(self):
        return 200, {}, {"data": {"viewer": None}}

    def _resolve(self, source, info, first=None, after=None, **arguments):
        value = source.get(info.field_name)
        value = value(**arguments) if callable(value) else value
        if not is_connection(info.return_type):
            return value
        start, everything = int(after or 0), value or []
        page = everything[start : start + first]
        more = {"hasNextPage": start + first < len(everything), "endCursor": str(start + len(page))}
        return {"nodes": page, "edges": page, "pageInfo": more, **source.get("counts", {})}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, body = self.server.service.answer(self.headers, request)
        if self.server.service.closing.is_set():
            return
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_args):
        pass


@contextmanager
def serving(service):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.service, service.url = service, f"http://127.0.0.1:{server.server_port}/graphql"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield service
        finally:
            service.closing.set()
            server.shutdown()
