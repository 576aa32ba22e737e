// Package contract holds the one test that every language's runtime passes. It runs the real builder
// and the real server, as plain processes.
//
// A language joins with a file of its own that calls checkContract with a dialect, and with a folder
// under testdata whose handler chooses what to do by the request's body:
//
//	event    answers event-id, event-type, event-time and event-namespace, joined by |; a missing one is empty
//	context  answers function-name, timeout, runtime and memory-limit, joined by |
//	env      answers the variable GREETING
//	request  answers the method, the path, the query's q and the header X-Note, joined by |
//	status   answers "made", with the status 201 and the header X-Made: yes
//	throw    throws or panics with the message "thrown on purpose"
//	wait     prints the line "waiting", polls until the file named by the variable GATE exists, and answers "released"
//
// A body that begins with "header:" is answered with "set", and the rest of it in the header X-Made.
// Data that was parsed as JSON is answered with "json:" and its member name. Any other body, or none,
// is answered with "text:" and the body.
package contract
