package gateway

import "strings"

// These scripts are about what a message holds when it arrives.

const (
	dataChunk = "4\r\ndata\r\n0\r\n"
	oldGet    = "GET / HTTP/1.0\r\nHost: " + testHost + "\r\n\r\n"
)

var trailerScripts = []script{
	{
		name: "declared in a request",
		play: thenKept(head("POST /", inChunks, "Trailer: X-Sum, x-b")+dataChunk+"X-Sum: 1\r\nx-b: 2\r\nX-B: 3\r\n\r\n", plainOK),
		want: []string{"program: Trailer: [X-B X-Sum]", `program: body "data"`, "program: trailers map[X-B:[2 3] X-Sum:[1]]"},
	}, {
		name:  "undeclared in a request",
		play:  thenKept(head("POST /", inChunks)+dataChunk+"X-Sum: 1\r\n\r\n", plainOK),
		want:  []string{`program: body "data"`},
		never: "X-Sum",
	}, {
		name: "partly declared in a request",
		play: thenKept(head("POST /", inChunks, "Trailer: X-Sum")+dataChunk+"X-Sum: 1\r\nX-More: 2\r\n\r\n", plainOK),
		want: []string{"program: trailers map[X-More:[2] X-Sum:[1]]"},
	}, {
		name: "declared in a response",
		play: thenKept(plainGet, rawReply("200 OK", inChunks, "Trailer: X-Sum, x-b")+dataChunk+"X-Sum: 1\r\nx-b: 2\r\nX-B: 3\r\n\r\n"),
		want: []string{"client: Trailer: [X-B X-Sum]", `client: body "data"`, "client: trailers map[X-B:[2 3] X-Sum:[1]]"},
	}, {
		name: "undeclared in a response",
		play: thenKept(plainGet, rawReply("200 OK", inChunks)+dataChunk+"X-Sum: 1\r\n\r\n"),
		want: []string{"client: trailers map[X-Sum:[1]]"},
	}, {
		name: "one declared and another sent in a response",
		play: thenKept(plainGet, rawReply("200 OK", inChunks, "Trailer: X-Sum")+dataChunk+"X-More: 2\r\n\r\n"),
		want: []string{"client: trailers map[X-More:[2] X-Sum:[]]"},
	}, {
		name: "after an empty response",
		play: thenKept(plainGet, rawReply("200 OK", inChunks)+"0\r\nX-Sum: 1\r\n\r\n"),
		want: []string{`client: body ""`, "client: trailers map[X-Sum:[1]]"},
	},
}

var informationalScripts = []script{
	{
		name: "100 that the client expects",
		play: func(s *scene) {
			s.clientAsks(head("POST /", "Expect: 100-continue", "Content-Length: 4"))
			s.clientReadsHeader()
			s.write(s.caller, "data")
			s.programReads()
			s.programSends(plainOK)
			s.clientReads()
		},
		want: []string{"client: HTTP/1.1 100 Continue", `program: body "data"`, `client: body "ok"`},
	}, {
		name: "many 102s",
		play: thenKept(plainGet, strings.Repeat(rawReply("102 Processing"), 50)+plainOK),
		want: []string{`client: body "ok"`},
	}, {
		name:  "100 that nobody expects",
		play:  thenKept(plainPost, rawReply("100 Continue")+plainOK),
		want:  []string{"client: HTTP/1.1 200 OK", `client: body "ok"`},
		never: "Continue",
	}, {
		name: "102 and 103 in order",
		play: thenKept(plainGet, rawReply("102 Processing")+earlyHints+rawReply("103 Early Hints", "Link: </b.js>")+plainOK),
		want: []string{"client: HTTP/1.1 102 Processing", "client: Link: </a.css>", "client: Link: </b.js>", "client: HTTP/1.1 200 OK"},
	}, {
		name: "103 ahead of the response",
		play: func(s *scene) {
			s.clientAsks(plainPost)
			s.programReads()
			s.programSends(earlyHints)
			s.clientReadsHeader()
			s.programSends(rawReply("200 OK", "Link: </b.js>", "Content-Length: 0"))
			s.clientReads()
		},
		want: []string{"client: Link: </a.css>", "client: HTTP/1.1 200 OK", "client: Link: </b.js>"},
	}, {
		name: "103 and no response",
		play: thenProgramCloses(plainGet, earlyHints),
		want: []string{"client: HTTP/1.1 103 Early Hints", badGatewayLine},
	}, {
		name:  "103 for an HTTP 1.0 client",
		play:  thenClientClosed(oldGet, earlyHints+plainOK),
		want:  []string{"client: HTTP/1.0 200 OK"},
		never: "Link",
	}, {
		name: "101 that nobody asked for",
		play: thenProgramCloses(plainGet, rawReply("101 Switching Protocols", "Connection: Upgrade", "Upgrade: chat")),
		want: []string{badGatewayLine},
	},
}

var hopByHopScripts = []script{
	{
		name: "in a request",
		play: thenKept(head("GET /", "Keep-Alive: hop", "Proxy-Authorization: hop", "Proxy-Connection: hop", "TE: hop",
			"Trailer: hop", "Upgrade: hop", "Authorization: kept"), plainOK),
		want:  []string{"program: Authorization: kept"},
		never: "hop",
	}, {
		name:  "named in a request's Connection",
		play:  thenKept(head("GET /", "Connection: keep-alive,, x-a ,X-B", "Connection: X-C", "X-A: hop", "x-b: hop", "X-C: hop", "X-D: kept"), plainOK),
		want:  []string{"program: X-D: kept"},
		never: "hop",
	}, {
		name:  "the proxy's own named in Connection",
		play:  thenKept(head("POST /", "Connection: X-Forwarded-For, Host, Content-Length", "X-Forwarded-For: hop", "Content-Length: 4")+"data", plainOK),
		want:  []string{"program: Host: " + testHost, "program: X-Forwarded-For: 127.0.0.1", `program: body "data"`},
		never: "hop",
	}, {
		name:  "TE with trailers",
		play:  thenKept(head("GET /", "Connection: TE", "TE: hop, Trailers"), plainOK),
		want:  []string{"program: Te: trailers"},
		never: "hop",
	}, {
		name:  "an upgrade that is declined",
		play:  thenKept(head("GET /", "Connection: X-A, upgrade", "Upgrade: chat", "X-A: hop"), plainOK),
		want:  []string{"program: Connection: Upgrade", "program: Upgrade: chat", `client: body "ok"`},
		never: "hop",
	}, {
		name: "in a response",
		play: thenKept(plainGet, rawReply("200 OK", "Keep-Alive: hop", "Proxy-Authenticate: hop", "Proxy-Connection: hop", "TE: hop",
			"Trailer: hop", "Upgrade: hop", "Www-Authenticate: kept", "Content-Length: 0")),
		want:  []string{"client: Www-Authenticate: kept"},
		never: "hop",
	}, {
		name: "named in a response's Connection",
		play: thenKept(plainGet, rawReply("200 OK", "Connection: keep-alive,, x-a ,X-B", "Connection: X-C",
			"X-A: hop", "x-b: hop", "X-C: hop", "X-D: kept", "Content-Length: 0")),
		want:  []string{"client: X-D: kept"},
		never: "hop",
	}, {
		name:  "in a 103",
		play:  thenKept(plainGet, rawReply("103 Early Hints", "Keep-Alive: hop", "Link: </a.css>")+plainOK),
		want:  []string{"client: Link: </a.css>"},
		never: "hop",
	},
}

var framingScripts = []script{
	{
		name: "HEAD with a length",
		play: thenKept(head("HEAD /"), rawReply("200 OK", "Content-Length: 10")),
		want: []string{"program: HEAD / HTTP/1.1", "client: Content-Length: 10", `client: body ""`},
	}, {
		name: "HEAD with chunks",
		play: thenKept(head("HEAD /"), rawReply("200 OK", inChunks)),
		want: []string{`client: body ""`, `client: body "ok"`},
	}, {
		name: "204 with a length",
		play: thenKept(plainGet, rawReply("204 No Content", "Content-Length: 10")),
		want: []string{"client: HTTP/1.1 204 No Content", `client: body ""`, `client: body "ok"`},
	}, {
		name: "304 with a length",
		play: thenKept(plainGet, rawReply("304 Not Modified", "Content-Length: 10", `Etag: "a"`)),
		want: []string{"client: HTTP/1.1 304 Not Modified", `client: Etag: "a"`, `client: body ""`, `client: body "ok"`},
	}, {
		name: "an HTTP 1.0 client and chunks",
		play: thenClientClosed(oldGet, rawReply("200 OK", inChunks)+dataChunk+"\r\n"),
		want: []string{"program: GET / HTTP/1.1", "client: HTTP/1.0 200 OK", `client: body "data"`},
	}, {
		name: "an HTTP 1.0 program",
		play: thenDropped(plainGet, "HTTP/1.0 200 OK\r\nContent-Length: 4\r\n\r\ndata"),
		want: []string{"client: HTTP/1.1 200 OK", `client: body "data"`, "program: connection 2"},
	}, {
		name: "an HTTP 1.0 program with keep-alive",
		play: thenKept(plainGet, "HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 4\r\n\r\ndata"),
		want: []string{`client: body "data"`, "program: connection 1"},
	}, {
		name: "a body that ends with the connection",
		play: thenProgramCloses(plainGet, rawReply("200 OK")+"data"),
		want: []string{"client: " + inChunks, `client: body "data"`},
	}, {
		name: "a request's length twice",
		play: thenKept(head("POST /", "Content-Length: 4", "Content-Length: 4")+"data", plainOK),
		want: []string{"program: Content-Length: 4", `program: body "data"`},
	}, {
		name: "a request with two lengths",
		play: func(s *scene) {
			s.clientAsks(head("POST /", "Content-Length: 4", "Content-Length: 2") + "data")
			s.clientReads()
			s.caller = s.dial()
			s.roundTrip(nextGet, plainOK)
		},
		want: []string{"client: HTTP/1.1 400 Bad Request", "program: connection 1", "program: GET /next HTTP/1.1"},
	}, {
		name:  "a request with a length and chunks",
		play:  func(s *scene) { s.roundTrip(head("POST /", "Content-Length: 1", inChunks)+dataChunk+"\r\n", plainOK) },
		want:  []string{`program: body "data"`},
		never: "program: Content-Length",
	}, {
		name: "a response's length twice",
		play: thenKept(plainGet, rawReply("200 OK", "Content-Length: 4", "Content-Length: 4")+"data"),
		want: []string{"client: Content-Length: 4", `client: body "data"`},
	}, {
		name: "a response with two lengths",
		play: thenDropped(plainGet, rawReply("200 OK", "Content-Length: 4", "Content-Length: 2")+"data"),
		want: []string{badGatewayLine, "program: connection 2"},
	}, {
		name: "a response with a length and chunks",
		play: thenKept(plainGet, rawReply("200 OK", "Content-Length: 1", inChunks)+dataChunk+"\r\n"),
		want: []string{"client: " + inChunks, `client: body "data"`},
	}, {
		name: "a response that is not HTTP",
		play: thenDropped(plainGet, "hello there\r\n\r\n"),
		want: []string{badGatewayLine, "program: connection 2"},
	}, {
		name: "folded, odd-case and repeated headers in a request",
		play: thenKept(head("PATCH /a%2Fb//c?x=1&y=%20", "x-fOLD: a", "\t b", "X-Many: 2", "x-many: 1", "X-None:"), plainOK),
		want: []string{"program: PATCH /a%2Fb//c?x=1&y=%20 HTTP/1.1", "program: X-Fold: a b", "program: X-Many: 2", "program: X-Many: 1", "program: X-None: "},
	}, {
		name: "folded, odd-case and repeated headers in a response",
		play: thenKept(plainGet, rawReply("200 OK", "x-fOLD: a", "\t b", "set-cookie: b=2", "SET-COOKIE: a=1", "content-LENGTH: 0")),
		want: []string{"client: Set-Cookie: b=2", "client: Set-Cookie: a=1", "client: X-Fold: a b"},
	}, {
		name: "an empty POST",
		play: thenKept(head("POST /", "Content-Length: 0"), plainOK),
		want: []string{"program: Content-Length: 0", `program: body ""`},
	}, {
		name: "a POST with no length",
		play: thenKept(head("POST /"), plainOK),
		want: []string{"program: Content-Length: 0", `program: body ""`},
	}, {
		name: "a POST with no chunk",
		play: thenKept(head("POST /", inChunks)+"0\r\n\r\n", plainOK),
		want: []string{"program: " + inChunks, `program: body ""`},
	}, {
		name: "a body short of its length",
		play: thenProgramCloses(plainGet, rawReply("200 OK", "Content-Length: 10")+"data"),
		want: []string{`client: body "data", cut short`},
	}, {
		name: "a body without its last chunk",
		play: thenProgramCloses(plainGet, rawReply("200 OK", inChunks)+"4\r\ndata\r\n"),
		want: []string{`client: body "data", cut short`},
	}, {
		name: "a body that breaks off in its trailers",
		play: thenProgramCloses(plainGet, rawReply("200 OK", inChunks)+dataChunk+"X-Sum: 1"),
		want: []string{`client: body "data", cut short`},
	},
}
