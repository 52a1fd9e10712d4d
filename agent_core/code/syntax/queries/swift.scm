(class_declaration declaration_kind: "extension" name: (_) @name) @extension
(class_declaration declaration_kind: "enum" name: (_) @name) @enum
(class_declaration name: (_) @name) @class
(protocol_declaration name: (_) @name) @interface
(typealias_declaration "typealias" . (type_identifier) @name) @alias
(function_declaration "func" . (simple_identifier) @name) @function
(protocol_function_declaration "func" . (simple_identifier) @name) @function
(init_declaration "init" @name) @function
(source_file (property_declaration name: (pattern (simple_identifier) @name)) @variable)
(class_body (property_declaration name: (pattern (simple_identifier) @name)) @variable)
(enum_class_body (property_declaration name: (pattern (simple_identifier) @name)) @variable)
(protocol_property_declaration name: (pattern (simple_identifier) @name)) @variable
(enum_entry name: (simple_identifier) @name) @variable

(inheritance_specifier inherits_from: (_) @base)

(call_expression . (simple_identifier) @call)
(call_expression . (navigation_expression target: (_) @on suffix: (navigation_suffix suffix: (_) @call)))
; The grammar reads `a + f(x)` as a call of `a + f`.
(call_expression . (_ rhs: (simple_identifier) @call))
(constructor_expression constructed_type: (_) @call)

(import_declaration (identifier) @import)
