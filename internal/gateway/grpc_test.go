package gateway

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

type grpcEcho struct {
	pb.UnimplementedTestServiceServer
	ended signal // a stream's handler has returned
}

func (grpcEcho) UnaryCall(ctx context.Context, req *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	if req.Payload == nil {
		return nil, status.Error(codes.InvalidArgument, "no payload")
	}
	trailer := metadata.MD{"echo": metadata.ValueFromIncomingContext(ctx, "note")}
	return &pb.SimpleResponse{Payload: req.Payload}, grpc.SetTrailer(ctx, trailer)
}

func (e grpcEcho) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	defer e.ended.send()
	for {
		req, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case req.Payload == nil:
			return status.Error(codes.InvalidArgument, "no payload")
		}
		if err := stream.Send(&pb.StreamingOutputCallResponse{Payload: req.Payload}); err != nil {
			return err
		}
	}
}

type grpcProgram struct{ *grpc.Server }

func (p grpcProgram) Close() error {
	p.Stop()
	return nil
}

type grpcRig struct {
	*rig
	pb.TestServiceClient
	revision *revision
	ended    signal
}

func newGRPCRig(t *testing.T, options ...func(*revision)) grpcRig {
	r := newRig(t, path{true, true})
	service := grpcEcho{ended: r.signal()}
	v := r.deploy(nil, append(options, func(v *revision) {
		v.program = func() program {
			server := grpc.NewServer()
			pb.RegisterTestServiceServer(server, service)
			return grpcProgram{server}
		}
	})...)
	conn, err := grpc.NewClient("passthrough:///"+r.address,
		grpc.WithAuthority(testHost), grpc.WithNoProxy(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	r.must(err)
	t.Cleanup(func() { _ = conn.Close() })
	return grpcRig{r, pb.NewTestServiceClient(conn), v, service.ended}
}

var ping = &pb.Payload{Body: []byte("ping")}

func bounce(stream pb.TestService_FullDuplexCallClient) error {
	if err := stream.Send(&pb.StreamingOutputCallRequest{Payload: ping}); err != nil {
		return err
	}
	res, err := stream.Recv()
	if err == nil && !slices.Equal(res.GetPayload().GetBody(), ping.Body) {
		return errors.New("the echo is " + res.String())
	}
	return err
}

func (r grpcRig) stream(ctx context.Context) pb.TestService_FullDuplexCallClient {
	r.Helper()
	stream, err := r.FullDuplexCall(ctx)
	r.must(err)
	r.must(bounce(stream))
	return stream
}

func (r grpcRig) expectCode(err error, want codes.Code) {
	r.Helper()
	if status.Code(err) != want || r.ctx.Err() != nil {
		r.Errorf("got %v, want %v", err, want)
	}
}

func TestGRPCCallsCarryMetadataAndErrors(t *testing.T) {
	r := newGRPCRig(t, limit(1))
	var trailer metadata.MD
	ctx := metadata.AppendToOutgoingContext(r.ctx, "note", "kept")
	res, err := r.UnaryCall(ctx, &pb.SimpleRequest{Payload: ping}, grpc.Trailer(&trailer))
	r.must(err)
	if !slices.Equal(res.GetPayload().GetBody(), ping.Body) || !slices.Equal(trailer["echo"], []string{"kept"}) {
		t.Errorf("got %v with the trailer %v", res, trailer)
	}
	_, err = r.UnaryCall(ctx, &pb.SimpleRequest{})
	r.expectCode(err, codes.InvalidArgument)
	_, err = r.EmptyCall(ctx, &pb.Empty{})
	r.expectCode(err, codes.Unimplemented)
}

func TestGRPCStreamsEndFromEitherSide(t *testing.T) {
	r := newGRPCRig(t, limit(1))
	stream := r.stream(r.ctx)
	r.must(bounce(stream))
	r.must(stream.CloseSend())
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("the stream ended with %v", err)
	}
	r.receive(r.ended)

	stream = r.stream(r.ctx)
	r.must(stream.Send(&pb.StreamingOutputCallRequest{}))
	_, err := stream.Recv()
	r.expectCode(err, codes.InvalidArgument)
	r.receive(r.ended)

	ctx, leave := context.WithCancel(r.ctx)
	r.stream(ctx)
	leave()
	r.receive(r.ended)
	r.revision.awaitLoad(0, 0)
}

func TestAGRPCStreamThatTimesOutSaysSo(t *testing.T) {
	r := newGRPCRig(t, briefTimeout)
	var stream pb.TestService_FullDuplexCallClient
	await(t, "a stream that begins in time", func() bool {
		var err error
		stream, err = r.FullDuplexCall(r.ctx)
		return err == nil && bounce(stream) == nil
	})
	_, err := stream.Recv()
	r.expectCode(err, codes.DeadlineExceeded)
}

func TestAGRPCStreamWhoseProgramDiesIsUnavailable(t *testing.T) {
	r := newGRPCRig(t)
	stream := r.stream(r.ctx)
	r.revision.instance(0).die()
	_, err := stream.Recv()
	r.expectCode(err, codes.Unavailable)
}
