package upstream

import (
	"bytes"
	"net/http"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Most messages are plain: a request with no body, and a response whose header has come whole and gives
// its length. This file writes and reads those with few allocations. Whatever it declines is left to
// net/http, and for whatever it takes, the fuzz tests want the same result as net/http's.

// appendPlainRequest appends what Request.Write would send, or reports false.
func appendPlainRequest(b []byte, req *http.Request) ([]byte, bool) {
	target := req.URL.RequestURI()
	if req.Body != nil || req.ContentLength != 0 || req.Close || req.TransferEncoding != nil || req.Method == "" || req.Method == http.MethodConnect ||
		req.Host == "" || req.Host[0] == '[' || !httpguts.ValidHostHeader(req.Host) || strings.ContainsFunc(target, isControl) {
		return nil, false
	}
	b = appendAll(b, req.Method, " ", target, " HTTP/1.1\r\nHost: ", req.Host, "\r\n")
	agent := req.Header["User-Agent"]
	if len(agent) == 0 || !isPlainValue(agent[0]) {
		return nil, false
	}
	if agent[0] != "" {
		b = appendAll(b, "User-Agent: ", agent[0], "\r\n")
	}
	if req.Method == http.MethodPost || req.Method == http.MethodPut || req.Method == http.MethodPatch {
		b = append(b, "Content-Length: 0\r\n"...)
	}
	type field struct {
		name   string
		values []string
	}
	fields := make([]field, 0, 24)
	for name, values := range req.Header {
		switch name {
		case "Host", "User-Agent", "Content-Length", "Transfer-Encoding", "Trailer":
		default:
			fields = append(fields, field{name, values})
		}
	}
	slices.SortFunc(fields, func(a, b field) int { return strings.Compare(a.name, b.name) })
	for _, f := range fields {
		for _, value := range f.values {
			if !httpguts.ValidHeaderFieldName(f.name) || !isPlainValue(value) {
				return nil, false
			}
			b = appendAll(b, f.name, ": ", value, "\r\n")
		}
	}
	return append(b, "\r\n"...), true
}

func appendAll(b []byte, texts ...string) []byte {
	for _, text := range texts {
		b = append(b, text...)
	}
	return b
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

func isPlainValue(value string) bool {
	return httpguts.ValidHeaderFieldValue(value) && len(textproto.TrimString(value)) == len(value)
}

// parsePlainResponse fills in all of res but its body, as http.ReadResponse would, and returns the size of
// its header. It returns 0 for any other input. The header's map must be empty, and may be left in any state.
func parsePlainResponse(input []byte, req *http.Request, header http.Header, res *http.Response) (size int) {
	const version = "HTTP/1.1 "
	end := bytes.Index(input, []byte("\r\n\r\n"))
	if end < 0 || req.Method == http.MethodHead || !bytes.HasPrefix(input, []byte(version)) {
		return 0
	}
	status, lines, _ := strings.Cut(string(input[len(version):end+2]), "\r\n")
	digits, _, _ := strings.Cut(status, " ")
	code, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || len(digits) != 3 || code < http.StatusOK || code == http.StatusNoContent || code == http.StatusNotModified || !httpguts.ValidHeaderFieldValue(status) {
		return 0
	}
	length, values := int64(-1), make([]string, strings.Count(lines, "\n"))
	for lines != "" {
		var line string
		line, lines, _ = strings.Cut(lines, "\r\n")
		name, value, found := strings.Cut(line, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return 0
		}
		switch name, value = textproto.CanonicalMIMEHeaderKey(name), textproto.TrimString(value); name {
		case "Transfer-Encoding", "Trailer", "Pragma":
			return 0
		case "Connection":
			if !strings.EqualFold(value, "keep-alive") {
				return 0
			}
		case "Content-Length":
			n, err := strconv.ParseUint(value, 10, 63)
			if err != nil || length >= 0 {
				return 0
			}
			length = int64(n)
		}
		header[name], values = append(orEmpty(header[name], values), value), values[1:]
	}
	if length < 0 {
		return 0
	}
	*res = http.Response{Status: status, StatusCode: int(code), Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1, Header: header, ContentLength: length, Request: req}
	return end + 4
}

// orEmpty gives a name's first value the first place of spare.
func orEmpty(values, spare []string) []string {
	if values == nil {
		return spare[:0:1]
	}
	return values
}
