; look at the book under the desklamp.
(define (problem demo) (:domain household)
  (:objects
    door bybed bydesk bydrawer - location
    bed_bar_1 desk_bar_1 drawer_bar_1 - receptacle
    book_bar_1 pillow_bar_1 desklamp_bar_1 - item
    BedType DeskType DrawerType BookType PillowType DeskLampType - kind)
  (:init
    (atLocation door)
    (receptacleType bed_bar_1 BedType) (receptacleAtLocation bed_bar_1 bybed)
    (canContain BedType BookType) (canContain BedType PillowType)
    (receptacleType desk_bar_1 DeskType) (receptacleAtLocation desk_bar_1 bydesk)
    (canContain DeskType BookType) (canContain DeskType PillowType)
    (receptacleType drawer_bar_1 DrawerType) (receptacleAtLocation drawer_bar_1 bydrawer) (openable drawer_bar_1)
    (canContain DrawerType BookType) (canContain DrawerType PillowType)
    (objectType book_bar_1 BookType) (inReceptacle book_bar_1 bed_bar_1) (pickupable book_bar_1)
    (objectType pillow_bar_1 PillowType) (inReceptacle pillow_bar_1 bed_bar_1) (pickupable pillow_bar_1)
    (objectType desklamp_bar_1 DeskLampType) (inReceptacle desklamp_bar_1 desk_bar_1) (toggleable desklamp_bar_1))
  (:goal
    (exists (?o - item ?lamp - item ?r - receptacle ?l - location)
      (and (objectType ?o BookType) (holds ?o) (objectType ?lamp DeskLampType) (isToggled ?lamp)
           (inReceptacle ?lamp ?r) (receptacleAtLocation ?r ?l) (atLocation ?l)))))
