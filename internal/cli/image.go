package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/image"
)

func newImage() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "image",
		Short: "Load, list and prune the images on a server",
		Example: `  docker save dev.local/shop | rouse image load -
  rouse image list`,
	}, newImageLoad(), newImageList(), newImagePrune())
}

func newImageLoad() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "load FILE",
		Short: "Send the server an image archive, so that it needs no registry",
		Long: `Send the server a "docker save" or OCI archive, plain or compressed with gzip or
zstd, and print the names of its images. A FILE of - is standard input.

Images are shared by all namespaces. A user who is limited to one may load them under
names that begin with dev.local/NAMESPACE/, given with --name.`,
		Example: `  rouse image load shop.tar --name dev.local/shop
  docker save dev.local/shop | rouse image load -`,
		Args: needArgs(1, 1),
	}
	cmd.Flags().StringVar(&name, "name", "", "store the archive's one image under this `name`")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		archive, source := c.stdin, "standard input"
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return fmt.Errorf("%w; give the path of an archive, as made by `docker save -o FILE IMAGE`", err)
			}
			defer func() { _ = file.Close() }()
			if info, err := file.Stat(); err == nil && info.IsDir() {
				return fmt.Errorf("%s is a folder; send an OCI layout with `tar -C %[1]s -c . | rouse image load -`", args[0])
			}
			archive, source = file, args[0]
		}
		c.announce("Loading images from " + source)
		path := image.Path
		if strings.HasPrefix(name, image.OwnPrefix(c.namespace)) {
			path = image.OwnPath(c.namespace)
		}
		request := c.api.Post().AbsPath(path).SetHeader("Content-Type", "application/octet-stream").Body(io.NopCloser(archive))
		if name != "" {
			request.Param("name", name)
		}
		var loaded image.Listing
		if err := c.callImages(ctx, request, &loaded); apierrors.IsForbidden(err) && path == image.Path {
			return fmt.Errorf("%w; with the role edit in a namespace, add --name %sNAME", err, image.OwnPrefix(c.namespace))
		} else if err != nil {
			return err
		}
		c.printImageNames(loaded.Items)
		return nil
	})
}

func newImageList() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the images that the server has on disk",
		Example: "  rouse image list",
		Args:    needArgs(0, 0),
	}
	format.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		var stored image.Listing
		switch err := c.callImages(ctx, c.api.Get().AbsPath(image.Path), &stored); {
		case err != nil:
			return err
		case format != "":
			return format.print(c.stdout, stored)
		case len(stored.Items) == 0:
			c.say("The server has no images.")
			return nil
		}
		rows := [][]string{{"IMAGE", "DIGEST", "SIZE", "SOURCE", "AGE"}}
		for _, info := range stored.Items {
			repository, digest, _ := strings.Cut(info.Ref, "@")
			names, source := info.Tags, "pulled"
			if len(names) == 0 {
				names = []string{repository}
			}
			if info.Loaded {
				source = "loaded"
			}
			for _, name := range names {
				rows = append(rows, []string{name, fmt.Sprintf("%.19s", digest), mebibytes(info.Size), source, age(info.Added)})
			}
		}
		return printTable(c.stdout, rows)
	})
}

func newImagePrune() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "prune",
		Short:   "Remove the images that no revision uses",
		Example: "  rouse image prune",
		Args:    needArgs(0, 0),
	}
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		c.announce("Pruning images")
		var pruned image.Pruned
		if err := c.callImages(ctx, c.api.Delete().AbsPath(image.Path), &pruned); err != nil {
			return err
		}
		c.printImageNames(pruned.Removed)
		c.say("Removed %s and freed %s.", counted(len(pruned.Removed), "image"), mebibytes(pruned.Freed))
		if pruned.Recent > 0 {
			c.say("Kept %s loaded or used in the last %v; prune again after that.", counted(pruned.Recent, "image"), image.PruneGrace)
		}
		return nil
	})
}

func (c *client) callImages(ctx context.Context, request *rest.Request, answer any) error {
	err := getJSON(ctx, request, answer)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the server at %s keeps no images, as only `rouse up` does; push the image to a registry", c.config.Host)
	}
	return err
}

func (c *client) printImageNames(images []image.Info) {
	for _, info := range images {
		if len(info.Tags) == 0 {
			fmt.Fprintln(c.stdout, info.Ref)
		}
		for _, tag := range info.Tags {
			fmt.Fprintln(c.stdout, tag)
		}
	}
}
