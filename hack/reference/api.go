package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensionsv1.JSONSchemaProps

// apiPage has a table for each spec and each status, with a row for each field. The fields of a large
// object that several kinds have are listed once.
func apiPage(crdFiles []string) (string, error) {
	page := &apiWriter{listed: map[string]string{}}
	page.WriteString("# API reference\n\nRequired means whenever the enclosing field is present. `kubectl explain` shows the same text.\n")
	// Backwards, the Spread comes first.
	for _, file := range slices.Backward(crdFiles) {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(content, &crd); err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
		for _, version := range crd.Spec.Versions {
			root := version.Schema.OpenAPIV3Schema
			fmt.Fprintf(page, "\n## %s\n\n`%s/%s`. %s\n", crd.Spec.Names.Kind, crd.Spec.Group, version.Name, prose(root.Description))
			for _, part := range []string{"spec", "status"} {
				table := crd.Spec.Names.Kind + " " + part
				fmt.Fprintf(page, "\n### %s\n\n| Field | Type | Description |\n|---|---|---|\n", table)
				page.writeFields(table, "", root.Properties[part])
			}
		}
	}
	return page.String(), nil
}

// fewestShared is how many fields an object must have to be worth a link in place of its rows.
const fewestShared = 5

type apiWriter struct {
	strings.Builder
	// listed has a link to each large object that has its rows, by its fields as JSON.
	listed map[string]string
}

func (w *apiWriter) writeFields(table, prefix string, parent schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field := parent.Properties[name]
		kind, standard := standardType(field)
		if !standard {
			kind = typeOf(field)
		}
		if slices.Contains(parent.Required, name) {
			kind += ", required"
		}
		path, object, description := prefix+name, field, prose(field.Description)
		if field.Items != nil {
			path, object = path+"[]", *field.Items.Schema
		}
		expand := !standard
		if expand && len(object.Properties) >= fewestShared {
			if link := w.firstListing(table, path, object); link != "" {
				description, expand = description+" Its fields are those of "+link+".", false
			}
		}
		fmt.Fprintf(w, "| `%s%s` | %s | %s |\n", prefix, name, kind, description)
		if expand {
			w.writeFields(table, path+".", object)
		}
	}
}

// firstListing links to an earlier object with the same fields. If there is none, this one is the first.
func (w *apiWriter) firstListing(table, path string, object schema) string {
	fields, _ := json.Marshal(object.Properties) // They came from JSON.
	link := w.listed[string(fields)]
	if link == "" {
		w.listed[string(fields)] = fmt.Sprintf("`%s` in the [%s](#%s)", path, table, strings.ToLower(strings.ReplaceAll(table, " ", "-")))
	}
	return link
}

// standardType recognizes the types that Kubernetes documents itself.
func standardType(field schema) (string, bool) {
	if _, found := field.Properties["matchExpressions"]; found {
		return "LabelSelector", true
	}
	if field.Items != nil && slices.Contains(field.Items.Schema.Required, "lastTransitionTime") {
		return "list of Condition", true
	}
	return "", false
}

func typeOf(field schema) string {
	switch {
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, "`"+string(value.Raw)+"`")
		}
		return strings.Join(values, " or ")
	case field.XIntOrString:
		return "integer or percentage"
	case field.Items != nil:
		return "list of " + typeOf(*field.Items.Schema) + length(field.MinItems, field.MaxItems)
	case field.AdditionalProperties != nil:
		return "map of " + typeOf(*field.AdditionalProperties.Schema) + length(field.MinProperties, field.MaxProperties)
	case field.Format == "date-time":
		return "time"
	case field.Minimum != nil:
		return fmt.Sprintf("integer from %.0f", *field.Minimum)
	default:
		return field.Type
	}
}

func length(least, most *int64) string {
	switch {
	case most == nil:
		return ""
	case least == nil:
		return fmt.Sprintf(" (up to %d entries)", *most)
	default:
		return fmt.Sprintf(" (%d to %d entries)", *least, *most)
	}
}
