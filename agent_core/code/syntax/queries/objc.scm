; A method goes by the first part of its selector.
(class_interface "@interface" . (identifier) @name "(") @extension
(class_implementation "@implementation" . (identifier) @name "(") @extension
(class_interface "@interface" . (identifier) @name) @class
(class_implementation "@implementation" . (identifier) @name) @class
(protocol_declaration "@protocol" . (identifier) @name) @interface
(method_declaration (method_type) . (identifier) @name) @function
(method_definition (method_type) . (identifier) @name) @function
(property_declaration (struct_declaration (struct_declarator [
  (identifier) @name
  (pointer_declarator declarator: (identifier) @name)
]))) @variable

(class_interface superclass: (_) @base)
(class_interface (parameterized_arguments (type_name (type_identifier) @base)))
(protocol_reference_list (identifier) @base)

(message_expression receiver: (_) @on . method: (identifier) @call)

(module_import path: (_) @import)
