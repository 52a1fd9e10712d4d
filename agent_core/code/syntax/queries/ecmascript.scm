; What JavaScript and TypeScript share.
(class_declaration name: (_) @name) @class
(variable_declarator name: (identifier) @name value: (class)) @class
(class name: (_) @name) @class
(function_declaration name: (identifier) @name) @function
(generator_function_declaration name: (identifier) @name) @function
(method_definition name: [(property_identifier) (private_property_identifier)] @name) @function
(pair key: (property_identifier) @name value: [(arrow_function) (function_expression)]) @function
(_ (variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)])) @function
(expression_statement
  (assignment_expression
    left: (member_expression
      object: (member_expression object: (identifier) @owner property: (_) @_prototype)
      property: (_) @name)
    right: [(arrow_function) (function_expression)])
  (#eq? @_prototype "prototype")) @function
(expression_statement
  (assignment_expression
    left: (member_expression property: (_) @name)
    right: [(arrow_function) (function_expression)])) @function
(program [
  (lexical_declaration (variable_declarator name: (identifier) @name value: (_) @_value))
  (variable_declaration (variable_declarator name: (identifier) @name value: (_) @_value))
] @variable (#not-match? @_value "^require[(]"))
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name)) @variable)

(call_expression function: (identifier) @call (#not-eq? @call "require"))
(call_expression function: (member_expression object: (_) @on property: (_) @call))
(new_expression constructor: [(identifier) (member_expression)] @call)

(import_statement source: (string) @import)
(export_statement source: (string) @import)
(call_expression function: (import) arguments: (arguments . (string) @import))
(call_expression function: (identifier) @_name arguments: (arguments . (string) @import) (#eq? @_name "require"))
