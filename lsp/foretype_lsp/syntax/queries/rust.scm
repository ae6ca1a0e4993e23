; A trait can give any type more methods, so no type's members are all known.
(struct_item name: (_) @name) @type @open
(enum_item name: (_) @name) @type @open
(union_item name: (_) @name) @type @open
(trait_item name: (_) @name) @type @open
(type_item name: (_) @name type: (_) @base) @type @open
(mod_item name: (_) @name body: (_)) @type @open
(impl_item type: (_) @name) @extension
(source_file [(macro_invocation) (foreign_mod_item) (expression_statement)] @open)
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(macro_definition name: (_) @name) @function
[(closure_expression) (block) (match_arm) (for_expression)] @scope

(field_declaration name: (_) @name) @value
(enum_variant name: (_) @name) @value
(const_item name: (_) @name) @value
(static_item name: (_) @name) @value
(parameter pattern: (identifier) @name) @value
(let_declaration pattern: (identifier) @name) @value
[(closure_parameters) (match_pattern) (tuple_pattern) (tuple_struct_pattern) (struct_pattern)] @bound
(for_expression pattern: (identifier) @bound)

[(use_declaration) (mod_item !body)] @import
