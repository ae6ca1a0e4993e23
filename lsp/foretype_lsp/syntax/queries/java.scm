(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(record_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type @open
(annotation_type_declaration name: (_) @name) @type @open
(superclass (_) @base)
(type_list (_) @base)
; An annotation processor such as Lombok writes more members.
(class_declaration (modifiers [(annotation) (marker_annotation)] @open))
(class_declaration body: (_ (field_declaration (modifiers [(annotation) (marker_annotation)])))) @open
(record_declaration (modifiers [(annotation) (marker_annotation)] @open))
(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
[(lambda_expression) (block) (for_statement) (enhanced_for_statement) (catch_clause)
 (try_with_resources_statement)] @scope
(object_creation_expression (class_body) @scope)

(field_declaration declarator: (_ name: (_) @name)) @value
(constant_declaration declarator: (_ name: (_) @name)) @value
(local_variable_declaration declarator: (_ name: (_) @name)) @value
(formal_parameter name: (_) @name) @value
(resource name: (_) @name) @value
(enum_constant name: (_) @name) @value
(enhanced_for_statement name: (_) @bound)
(lambda_expression parameters: [(identifier) (inferred_parameters)] @bound)
(instanceof_expression name: (_) @bound)
[(catch_formal_parameter) (spread_parameter) (type_parameter) (pattern)] @bound

(import_declaration) @import
(package_declaration [(identifier) (scoped_identifier)] @package)
