// Package bucket is a shelf in an S3 bucket, which several servers may share. It is a package of its
// own so that the store's clients do not link the SDK.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"

	"rouse.dev/rouse/internal/store"
)

// A Bucket is a store.Shelf.
type Bucket struct {
	client                *s3.Client
	name, prefix, scratch string
}

// Open takes an address of the form s3://BUCKET/PREFIX, and the rest from the AWS_* variables. It
// fails unless it can list the bucket. Uploads pass through dir, as S3 must be told their length.
func Open(ctx context.Context, address, dir string) (*Bucket, error) {
	rest, ok := strings.CutPrefix(address, "s3://")
	name, prefix, _ := strings.Cut(rest, "/")
	if !ok || name == "" {
		return nil, fmt.Errorf("%q is not a bucket's address: give s3://BUCKET or s3://BUCKET/PREFIX", address)
	}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	scratch, err := store.Scratch(dir)
	if err != nil {
		return nil, err
	}
	settings, err := config.LoadDefaultConfig(ctx, config.WithEC2IMDSClientEnableState(imds.ClientDisabled), config.WithDefaultRegion("us-east-1"))
	if err != nil {
		return nil, fmt.Errorf("%w: correct the AWS_* variables", err)
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.DisableLogOutputChecksumValidationSkipped = true
		if o.BaseEndpoint != nil { // other servers have no host for each bucket, and many lack the newer checksums
			o.UsePathStyle, o.RequestChecksumCalculation = true, aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}
	})
	// A wrong name or login shows at the install, and not at the first deploy.
	b := &Bucket{client, name, prefix, scratch}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	_, err = client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &name, Prefix: &prefix, MaxKeys: new(int32(1))})
	return b, b.explain(err)
}

func (b *Bucket) key(blob store.Blob) *string { return new(b.prefix + string(blob)) }

// explain keeps a missing bucket from passing for a missing blob, which would have functions rebuilt.
func (b *Bucket) explain(err error) error {
	if err == nil {
		return nil
	}
	said := err.Error()
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		if code := refusal.ErrorCode(); code == "NoSuchKey" || code == "NotFound" {
			return fs.ErrNotExist
		}
		said = cmp.Or(refusal.ErrorMessage(), refusal.ErrorCode()) // without the request's ID, which would change a status at each try
	}
	return fmt.Errorf("the bucket %s: %s; check ROUSE_S3 and the AWS_* variables", b.name, said)
}

// Get opens a blob.
func (b *Bucket) Get(ctx context.Context, blob store.Blob) (io.ReadCloser, int64, error) {
	object, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(blob)})
	if err != nil {
		return nil, 0, b.explain(err)
	}
	return object.Body, aws.ToInt64(object.ContentLength), nil
}

// Has returns nil for a blob that exists.
func (b *Bucket) Has(ctx context.Context, blob store.Blob) error {
	_, err := b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: b.key(blob)})
	return b.explain(err)
}

// Put sends nothing until it has all of the content.
func (b *Bucket) Put(ctx context.Context, blob store.Blob, content io.Reader) error {
	file, err := os.CreateTemp(b.scratch, "")
	if err != nil {
		return err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	size, err := io.Copy(file, content)
	if err != nil {
		return err
	}
	_, err = b.client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: b.key(blob), Body: io.NewSectionReader(file, 0, size), ContentLength: &size})
	return b.explain(err)
}

// Copy reads and writes the blob, as CopyObject is not dependable on every server that speaks S3.
func (b *Bucket) Copy(ctx context.Context, from, to store.Blob) error {
	content, _, err := b.Get(ctx, from)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	return b.Put(ctx, to, content)
}

// Delete removes a blob.
func (b *Bucket) Delete(ctx context.Context, blob store.Blob) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: b.key(blob)})
	if err = b.explain(err); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// List leaves out objects that are not named as blobs are.
func (b *Bucket) List(ctx context.Context, each func(store.Entry) error) error {
	for pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &b.prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return b.explain(err)
		}
		for _, object := range page.Contents {
			if blob := store.Blob(strings.TrimPrefix(aws.ToString(object.Key), b.prefix)); blob.Valid() {
				if err := each(store.Entry{Blob: blob, Written: aws.ToTime(object.LastModified)}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
