; put a key on the shelf.
(define (problem demo) (:domain household)
  (:objects
    door bydesk bydrawer byshelf - location
    desk_bar_1 drawer_bar_1 shelf_bar_1 - receptacle
    key_bar_1 pen_bar_1 - item
    DeskType DrawerType ShelfType KeyType PenType - kind)
  (:init
    (atLocation door)
    (receptacleType desk_bar_1 DeskType) (receptacleAtLocation desk_bar_1 bydesk)
    (canContain DeskType KeyType) (canContain DeskType PenType)
    (receptacleType drawer_bar_1 DrawerType) (receptacleAtLocation drawer_bar_1 bydrawer) (openable drawer_bar_1)
    (canContain DrawerType KeyType) (canContain DrawerType PenType)
    (receptacleType shelf_bar_1 ShelfType) (receptacleAtLocation shelf_bar_1 byshelf)
    (canContain ShelfType KeyType) (canContain ShelfType PenType)
    (objectType key_bar_1 KeyType) (inReceptacle key_bar_1 drawer_bar_1) (pickupable key_bar_1)
    (objectType pen_bar_1 PenType) (inReceptacle pen_bar_1 desk_bar_1) (pickupable pen_bar_1))
  (:goal
    (exists (?o - item ?r - receptacle)
      (and (objectType ?o KeyType) (receptacleType ?r ShelfType) (inReceptacle ?o ?r)))))
