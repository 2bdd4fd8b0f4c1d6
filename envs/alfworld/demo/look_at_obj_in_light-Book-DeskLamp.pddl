; look at the book under the desklamp.
(define (problem demo) (:domain household)
  (:objects
    bed_bar_1 desk_bar_1 drawer_bar_1 - receptacle
    book_bar_1 pillow_bar_1 desklamp_bar_1 - item)
  (:init
    (present bed_bar_1) (present desk_bar_1) (present drawer_bar_1)
    (in book_bar_1 bed_bar_1) (portable book_bar_1)
    (in pillow_bar_1 bed_bar_1) (portable pillow_bar_1)
    (in desklamp_bar_1 desk_bar_1) (lamp desklamp_bar_1)
    (hasdoor drawer_bar_1) (shut drawer_bar_1))
  (:goal (and (held book_bar_1) (lit desklamp_bar_1) (facing desk_bar_1))))
