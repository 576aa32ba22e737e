package corekinds

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
)

// none is what kubectl shows in an empty cell.
const none = "<none>"

// column is one column of `kubectl get`.
type column[T object] struct {
	metav1.TableColumnDefinition
	cell func(T) any
}

func text[T object](name string, cell func(T) string) column[T] {
	return column[T]{metav1.TableColumnDefinition{Name: name, Type: "string"}, func(obj T) any { return cell(obj) }}
}

func count[T object](name string, cell func(T) int) column[T] {
	return column[T]{metav1.TableColumnDefinition{Name: name, Type: "integer"}, func(obj T) any { return int64(cell(obj)) }}
}

func nameColumn[T object]() column[T] {
	c := text("Name", T.GetName)
	c.Format = "name"
	return c
}

func ageColumn[T object]() column[T] {
	return text("Age", func(obj T) string { return ago(obj.GetCreationTimestamp().Time) })
}

// wide returns the column as one that only `-o wide` shows.
func (c column[T]) wide() column[T] {
	c.Priority = 1
	return c
}

func ago(t time.Time) string { return duration.HumanDuration(time.Since(t)) }

type table[T object] []column[T]

func (t table[T]) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	out := &metav1.Table{}
	if o, _ := options.(*metav1.TableOptions); o == nil || !o.NoHeaders {
		for _, c := range t {
			out.ColumnDefinitions = append(out.ColumnDefinitions, c.TableColumnDefinition)
		}
	}
	addRow := func(item runtime.Object) error {
		row := metav1.TableRow{Object: runtime.RawExtension{Object: item}}
		for _, c := range t {
			row.Cells = append(row.Cells, c.cell(item.(T)))
		}
		out.Rows = append(out.Rows, row)
		return nil
	}
	if one, ok := obj.(T); ok {
		out.ResourceVersion = one.GetResourceVersion()
		return out, addRow(one)
	}
	list, err := meta.ListAccessor(obj)
	if err != nil {
		return nil, err
	}
	out.ResourceVersion, out.Continue, out.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	return out, meta.EachListItem(obj, addRow)
}
