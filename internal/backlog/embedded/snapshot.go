package embedded

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// patience bounds the wait for one part of a snapshot.
const patience = 30 * time.Second

// Save writes a stream with its readers: its configuration in JSON, and straight after that NATS's own
// snapshot. The server gives up on a writer that takes seconds.
func (s *Server) Save(ctx context.Context, stream string, to io.Writer) error {
	conn, err := s.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	parts, err := conn.SubscribeSync(nats.NewInbox())
	if err != nil {
		return err
	}
	config, err := beginSnapshot(ctx, conn, stream, parts.Subject)
	if err == nil {
		_, err = to.Write(config)
	}
	for err == nil {
		waiting, cancel := context.WithTimeout(ctx, patience)
		var part *nats.Msg
		part, err = parts.NextMsgWithContext(waiting)
		switch cancel(); {
		case err != nil:
		case len(part.Data) > 0:
			if _, err = to.Write(part.Data); err == nil && part.Reply != "" {
				err = part.Respond(nil)
			}
		case part.Header.Get("Status") == "", part.Header.Get("Status") == "204":
			return nil
		default:
			err = errors.New(part.Header.Get("Description"))
		}
	}
	return fmt.Errorf("%s: %w", stream, err)
}

func beginSnapshot(ctx context.Context, conn *nats.Conn, stream, subject string) (config []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, _ := json.Marshal(server.JSApiStreamSnapshotRequest{DeliverSubject: subject})
	reply, err := conn.RequestWithContext(ctx, fmt.Sprintf(server.JSApiStreamSnapshotT, stream), request)
	if err != nil {
		return nil, err
	}
	var answer server.JSApiStreamSnapshotResponse
	if err := errors.Join(json.Unmarshal(reply.Data, &answer), answer.ToError()); err != nil {
		return nil, err
	}
	return json.Marshal(answer.Config)
}

// Restore makes a server's folder of the files that Save has written, if there are any. It syncs nothing.
func Restore(ctx context.Context, files []string, dir string) error {
	if len(files) == 0 {
		return nil
	}
	options := Options(dir)
	options.DontListen, options.SyncAlways = true, false
	s, err := Start(options)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err = cmp.Or(ctx.Err(), restoreStream(s, file)); err != nil {
			break
		}
	}
	s.Shutdown()
	s.WaitForShutdown()
	select {
	case <-s.Logger().(*logger).broken:
		return cmp.Or(err, errors.New("a write has failed: check the disk's free space"))
	default:
		return err
	}
}

func restoreStream(s *server.Server, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	var config server.StreamConfig
	head := json.NewDecoder(io.LimitReader(file, 1<<20))
	if err := head.Decode(&config); err != nil {
		return err
	}
	_, err = s.GlobalAccount().RestoreStreamV2(&config, io.MultiReader(head.Buffered(), file))
	return err
}
