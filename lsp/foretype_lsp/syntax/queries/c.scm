; Macros can add any member, so nothing here is known for certain.
(translation_unit) @open
(struct_specifier name: (_) @name body: (_)) @type @open
(union_specifier name: (_) @name body: (_)) @type @open
(type_definition type: (_ body: (field_declaration_list) !name) declarator: (_) @name) @type @open
(type_definition type: (_ name: (_) @base) declarator: (_) @name) @type @open
(type_definition type: [(primitive_type) (type_identifier) (sized_type_specifier)] declarator: (_) @name) @value
(function_definition declarator: (_) @name) @function
(preproc_function_def name: (_) @name) @function
[(compound_statement) (for_statement)] @scope

(declaration declarator: (_) @name) @value
(field_declaration declarator: (_) @name) @value
(parameter_declaration declarator: (_) @name) @value
(enumerator name: (_) @name) @value
(preproc_def name: (_) @name) @value

(preproc_include) @import
