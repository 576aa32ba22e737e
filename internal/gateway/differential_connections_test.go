package gateway

// These scripts are about when a connection ends, and who hears of it.

const badGatewayLine = "client: HTTP/1.1 502 Bad Gateway"

var earlyReplyScripts = []script{
	{
		name: "before any of the body",
		play: refusedUpload(head("POST /", "Content-Length: 10"), ""),
		want: []string{"client: HTTP/1.1 413 Request Entity Too Large", `client: body "no"`, `program: closed after ""`},
	}, {
		name: "after a part of a chunked body",
		play: refusedUpload(head("POST /", inChunks)+"4\r\npart\r\n", "4\r\npart\r\n"),
		want: []string{"client: HTTP/1.1 413 Request Entity Too Large", `client: body "no"`, `program: closed after ""`},
	}, {
		name: "and the program closes",
		play: func(s *scene) {
			s.clientAsks(head("POST /", "Content-Length: 10"))
			s.programReadsHeader()
			s.programSends(rawReply("401 Unauthorized", "Connection: close", "Content-Length: 2") + "no")
			s.programCloses()
			s.clientReadsEarlyReply()
		},
		want: []string{"client: HTTP/1.1 401 Unauthorized", `client: body "no"`},
	}, {
		name: "and the upload goes on",
		play: func(s *scene) {
			s.clientAsks(head("POST /", "Content-Length: 4"))
			s.programReadsHeader()
			s.programSends(rawReply("200 OK", inChunks))
			s.clientReadsHeader()
			s.write(s.caller, "late")
			s.programReadsBody()
			s.programSends("2\r\nok\r\n0\r\n\r\n")
			s.clientReadsBody()
		},
		want: []string{"client: HTTP/1.1 200 OK", `program: body "late"`, `client: body "ok"`},
	},
}

// refusedUpload has the program answer after it has read part, while the client holds back the rest.
func refusedUpload(request, part string) func(*scene) {
	return func(s *scene) {
		s.clientAsks(request)
		s.programReadsHeader()
		s.expectNext(s.line.in, part)
		s.programSends(rawReply("413 Content Too Large", "Content-Length: 2") + "no")
		s.clientReadsEarlyReply()
		s.programSeesClose()
	}
}

var cancellationScripts = []script{
	{
		name: "before the header",
		play: abandoned(plainGet, "", func(*scene) {}),
		want: []string{`program: closed after ""`, "program: connection 2", `client: body "ok"`},
	}, {
		name: "before the header, after an upload",
		play: abandoned(plainPost, "", func(*scene) {}),
		want: []string{`program: body "data"`, `program: closed after ""`, "program: connection 2"},
	}, {
		name: "after a 103",
		play: abandoned(plainGet, earlyHints, (*scene).clientReadsHeader),
		want: []string{"client: HTTP/1.1 103 Early Hints", `program: closed after ""`, "program: connection 2"},
	}, {
		name: "in a body of known length",
		play: abandoned(plainGet, rawReply("200 OK", "Content-Length: 10")+"part", clientReadsPart),
		want: []string{"client: Content-Length: 10", `program: closed after ""`, "program: connection 2"},
	}, {
		name: "in a chunked body",
		play: abandoned(plainGet, rawReply("200 OK", inChunks)+"4\r\npart\r\n", clientReadsPart),
		want: []string{"client: " + inChunks, `program: closed after ""`, "program: connection 2"},
	}, {
		name: "in an upload of known length",
		play: abandonedUpload(head("POST /", "Content-Length: 10") + "part"),
		want: []string{`program: body "", cut short`},
	}, {
		name: "in a chunked upload",
		play: abandonedUpload(head("POST /", inChunks) + "4\r\npart\r\n"),
		want: []string{`program: body "", cut short`},
	}, {
		name: "on a kept connection, with no repeat",
		play: func(s *scene) {
			s.roundTrip(plainGet, plainOK)
			s.clientAsks(plainGet)
			s.programReadsOnKept()
			s.leaveAndReturn()
		},
		want: []string{`program: closed after ""`, "program: connection 2", "program: GET /next HTTP/1.1"},
	},
}

func clientReadsPart(s *scene) {
	s.clientReadsHeader()
	s.expectNext(s.answered.Body, "part")
}

func abandoned(request, begun string, before func(*scene)) func(*scene) {
	return func(s *scene) {
		s.clientAsks(request)
		s.programReads()
		s.programSends(begun)
		before(s)
		s.leaveAndReturn()
	}
}

func (s *scene) leaveAndReturn() {
	s.clientLeaves()
	s.programSeesClose()
	s.caller = s.dial()
	s.roundTrip(nextGet, plainOK)
}

func abandonedUpload(request string) func(*scene) {
	return func(s *scene) {
		s.clientAsks(request)
		s.programReadsHeader()
		s.expectNext(s.asked.Body, "part")
		s.clientLeaves()
		s.programReadsBody()
	}
}

var keepAliveScripts = []script{
	{
		name: "closed while idle, then GET",
		play: spoiltWhileIdle((*scene).programCloses, plainGet),
		want: []string{"program: connection 2", `client: body "ok"`},
	}, {
		name: "closed while idle, then POST",
		play: spoiltWhileIdle((*scene).programCloses, plainPost),
		want: []string{"program: connection 2", `program: body "data"`, `client: body "ok"`},
	}, {
		name:  "a 408 while idle",
		play:  spoiltWhileIdle(func(s *scene) { s.programSends(rawReply("408 Request Timeout", "Content-Length: 0")) }, plainPost),
		want:  []string{"program: connection 2", `program: body "data"`, `client: body "ok"`},
		never: "408",
	}, {
		name:  "a response while idle",
		play:  spoiltWhileIdle(func(s *scene) { s.programSends(strayReply) }, plainGet),
		want:  []string{"program: connection 2", `client: body "ok"`},
		never: "stray",
	}, {
		name:  "a second response behind the first",
		play:  overrun(plainGet, plainOK+strayReply),
		want:  []string{`client: body "ok"`, "program: connection 2", `client: body "ok"`},
		never: "stray",
	}, {
		name:  "a body after HEAD",
		play:  overrun(head("HEAD /"), strayReply),
		want:  []string{`client: body ""`, "program: connection 2", `client: body "ok"`},
		never: "stray",
	}, {
		name: "closed upon a GET",
		play: func(s *scene) {
			s.dropOnKept(nextGet, "")
			s.programReads()
			s.programSends(plainOK)
			s.clientReads()
		},
		want: []string{"program: GET /next HTTP/1.1", "program: connection 2", "program: GET /next HTTP/1.1", `client: body "ok"`},
	}, {
		name: "closed upon a GET and upon its repeat",
		play: func(s *scene) {
			s.dropOnKept(nextGet, "")
			s.programReads()
			s.programCloses()
			s.clientReads()
		},
		want: []string{"program: connection 2", badGatewayLine},
	},
	notRepeated("closed upon a POST", plainPost, ""),
	notRepeated("closed upon an empty POST", head("POST /", "Content-Length: 0"), ""),
	notRepeated("closed upon a DELETE", head("DELETE /"), ""),
	notRepeated("closed upon a GET with a body", head("GET /", "Content-Length: 4")+"data", ""),
	notRepeated("closed in the header of the answer to a GET", plainGet, "HTTP/1.1 200 OK\r\nContent-"),
	{
		name: "a new connection closed upon a GET",
		play: thenProgramCloses(plainGet, ""),
		want: []string{badGatewayLine},
	}, {
		name:  "the program says close and stays",
		play:  thenDropped(plainGet, rawReply("200 OK", "Connection: close", "Content-Length: 2")+"ok"),
		want:  []string{`client: body "ok"`, `program: closed after ""`, "program: connection 2"},
		never: "Connection: close",
	}, {
		name: "the client says close",
		play: func(s *scene) {
			s.roundTrip(head("GET /", "Connection: close"), plainOK)
			s.clientSeesClose()
			s.caller = s.dial()
			s.nextOnKept()
		},
		want:  []string{`client: closed after ""`, "program: connection 1"},
		never: "program: Connection",
	},
}

var strayReply = rawReply("200 OK", "Content-Length: 5") + "stray"

func spoiltWhileIdle(spoil func(*scene), request string) func(*scene) {
	return func(s *scene) {
		s.roundTrip(plainGet, plainOK)
		spoil(s)
		s.awaitArrival()
		s.awaitEviction()
		s.roundTrip(request, plainOK)
	}
}

// overrun takes a reply that goes on past its end, in the same write.
func overrun(request, reply string) func(*scene) {
	return func(s *scene) {
		s.roundTrip(request, reply)
		s.awaitEviction()
		s.roundTrip(nextGet, plainOK)
	}
}

func (s *scene) dropOnKept(request, begun string) {
	s.roundTrip(plainGet, plainOK)
	s.clientAsks(request)
	s.programReadsOnKept()
	s.programSends(begun)
	s.programCloses()
}

func notRepeated(name, request, begun string) script {
	return script{
		name: name,
		play: func(s *scene) {
			s.dropOnKept(request, begun)
			s.clientReads()
			s.roundTrip(nextGet, plainOK)
		},
		want: []string{badGatewayLine, "program: connection 2", "program: GET /next HTTP/1.1"},
	}
}
