(class_heritage (_) @base)
(field_definition property: (_) @name) @value
(formal_parameters [(identifier) (assignment_pattern)] @bound)
