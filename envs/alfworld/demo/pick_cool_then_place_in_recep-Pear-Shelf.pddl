; put a cool pear on the shelf.
(define (problem demo) (:domain household)
  (:objects
    countertop_bar_1 fridge_bar_1 shelf_bar_1 - receptacle
    pear_bar_1 bowl_bar_1 - item)
  (:init
    (present countertop_bar_1) (present fridge_bar_1) (present shelf_bar_1)
    (in pear_bar_1 countertop_bar_1) (portable pear_bar_1)
    (in bowl_bar_1 shelf_bar_1) (portable bowl_bar_1)
    (cools fridge_bar_1) (hasdoor fridge_bar_1) (shut fridge_bar_1))
  (:goal (and (cold pear_bar_1) (in pear_bar_1 shelf_bar_1))))
